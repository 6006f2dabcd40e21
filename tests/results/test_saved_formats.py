"""Folders saved by every released format must keep opening. Never regenerate one.

`formats/N/NAME.zip` was written by the release of format N. It holds a sweep of four updates that is
`finished`, and the same sweep `stopped` after two.
"""

import shutil
import zipfile
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

import jaxmsg

pytestmark = pytest.mark.usefixtures("unoptimised")

FORMATS = Path(__file__).parent / "formats"
ARCHIVES = sorted(FORMATS.glob("*/*.zip"))
STOPPED = [path for path in ARCHIVES if zipfile.Path(path, "stopped/config.json").exists()]

# Where an update has been corrected since, two more of them may differ by their step sizes.
DRIFT = {"1-infopg": 1e-3}


def label(path):
    return f"{path.parent.name}-{path.stem}"


@pytest.mark.parametrize("archive", ARCHIVES, ids=label)
def test_a_finished_folder_opens_and_its_agents_earn_what_it_says(archive):
    shutil.unpack_archive(archive)
    written = pd.read_csv("finished/summary.csv")
    results = jaxmsg.load("finished")
    headline = results.config.reported[0]
    assert results.summary[headline].tolist() == written[headline].tolist()
    trainer, state = jaxmsg.restore(results, written["run"].iloc[-1])
    earned = jax.jit(lambda trainer, state: trainer.evaluate(state)[headline])(trainer, state)
    assert float(earned) == pytest.approx(written[headline].iloc[-1], rel=0.02)
    assert jaxmsg.resume("finished").summary[headline].tolist() == written[headline].tolist()


@pytest.mark.parametrize("archive", STOPPED, ids=label)
def test_a_stopped_folder_goes_on_to_where_the_finished_one_ended(archive):
    shutil.unpack_archive(archive)
    finished, resumed = jaxmsg.load("finished"), jaxmsg.resume("stopped", progress=False)
    headline, early = finished.config.reported[0], finished.curves["update"] <= 2
    assert resumed.curves[headline][early].tolist() == finished.curves[headline][early].tolist()
    for run in finished.summary["run"]:
        then, now = finished.snapshot(run).state, resumed.snapshot(run).state
        assert now["step"] == 4
        for name in (name for name in then if name.endswith("parameters")):
            # Adam turns the rounding of a gradient near zero into a whole step, so a few entries may differ.
            assert np.quantile(np.abs(now[name] - then[name]), 0.8) < DRIFT.get(label(archive), 1e-4), name


def test_an_old_folder_exports_and_reports():
    shutil.unpack_archive(FORMATS / "1" / "letter.zip")
    results = jaxmsg.load("finished")
    (reported,) = results.summary["sender_return"]
    with np.load(results.export()[0]) as arrays:
        hired = np.einsum("sm,sm->s", arrays["scheme"], arrays["policy"][..., 1])
    assert hired @ [2 / 3, 1 / 3] == pytest.approx(reported)
    assert f"{reported:.3f}" in jaxmsg.report(results).read_text()
