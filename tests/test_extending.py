"""A game and a method from outside the package get all that ours do."""

import re
import shutil

import numpy as np
import pytest
from PIL import Image

import jaxmsg

pytestmark = pytest.mark.usefixtures("unoptimised")


@pytest.mark.slow
def test_an_outside_method_learns_an_outside_game_and_can_be_reopened(root):
    game, method = f"{root}/examples/doors.py:Doors", f"{root}/examples/evolution.py:Evolution"
    results = jaxmsg.train(game, method, 2, sweep={"game.prize": [1, 1000]}, progress=False)
    assert results.summary["score"].tolist() == [1, 1, 1000, 1000]
    assert Image.open(jaxmsg.render(results)).n_frames == 3
    assert "evolution" in jaxmsg.report(results).read_text()
    shutil.rmtree(results.folder.checkpoints.folder)
    np.testing.assert_array_equal(jaxmsg.resume(results.path).curves["score"], results.curves["score"])


@pytest.mark.parametrize("method", ["dial", "adv-infopg"])
@pytest.mark.slow
def test_our_methods_learn_an_outside_game_at_any_scale(root, method):
    how = {
        "set": {"updates": 400, "evaluations": 1},
        "sweep": {"game.prize": [0.001, 1000]},
        "progress": False,
    }
    summary = jaxmsg.train(f"{root}/examples/doors.py:Doors", method, 1, **how).summary
    np.testing.assert_allclose(summary["score"] / summary["game.prize"], 1, atol=0.03)


def test_something_that_is_no_trainer_is_refused(root):
    with pytest.raises(jaxmsg.InputError, match=re.escape("Hall is not a subclass of jaxmsg.Trainer")):
        jaxmsg.train("relay", f"{root}/examples/doors.py:Hall")


@pytest.mark.parametrize(
    ("game", "control", "keys", "switch"),
    [
        ("referential", "reinforce", {"advice.shape": "ring"}, lambda trainer: trainer.advises),
        ("levers", "silent", {"graph.shape": "ring"}, lambda trainer: trainer.messages.sent),
        ("relay", "silent", {"messages.rounds": 2}, lambda trainer: trainer.messages.k),
    ],
)
def test_a_control_stays_silent_whatever_wiring_the_sweep_sets(trainer, game, control, keys, switch):
    assert not switch(trainer(game, control, **keys))
