"""Folders saved by every released format must keep opening. Never regenerate one."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import jaxmsg


@pytest.mark.parametrize("saved", sorted(Path(__file__).parent.glob("formats/*")), ids=lambda path: path.name)
def test_an_old_folder_opens_whole(saved):
    results = jaxmsg.load(shutil.copytree(saved, "old"))
    (reported,) = results.summary["sender_return"]
    with np.load(results.export()[0]) as arrays:
        hired = np.einsum("sm,sm->s", arrays["scheme"], arrays["policy"][..., 1])
    assert hired @ [2 / 3, 1 / 3] == pytest.approx(reported)
    trainer, state = jaxmsg.restore(results)
    assert float(trainer.evaluate(state)["sender_return"]) == pytest.approx(reported)
    assert jaxmsg.report(results).exists()
    assert jaxmsg.resume("old").summary["sender_return"].tolist() == [reported]
