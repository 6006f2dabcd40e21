"""Games small enough to learn in a second, against their known answers."""

import numpy as np
import pytest

import jaxmsg


def test_sgoc_meets_the_closed_form(letter_sweep):
    summary = letter_sweep.summary
    np.testing.assert_allclose(summary["sender_return"], 2 / 3 - summary["obedience.threshold"], atol=0.015)
    np.testing.assert_allclose(summary["receiver_return"], summary["obedience.threshold"], atol=0.015)


def test_a_margin_meets_the_closed_form():
    changes = {"obedience.margin": 0.25, "obedience.threshold": 0.05}
    summary = jaxmsg.train("recommendation-letter", "direct", 2, set=changes).summary
    np.testing.assert_allclose(summary["sender_return"], (2 / 3 - 0.05) / 1.25, atol=0.015)


@pytest.mark.parametrize(
    ("method", "both"), [("sg", 0), ("pg", 0), ("silent", 0), ("dial", 1 / 3), ("honest", 1 / 3)]
)
def test_the_letter_game_without_obedience(method, both):
    summary = jaxmsg.train("recommendation-letter", method, 2).summary
    np.testing.assert_allclose(summary[["sender_return", "receiver_return"]], both, atol=0.01)


def test_scale_and_offset_change_nothing_and_a_threshold_is_in_reward_units(prosecutor):
    def convictions(scale, offset):
        payoffs = {
            name: np.array(prosecutor[name]) * scale + offset for name in prosecutor if "reward" in name
        }
        changes = {
            "episodes": 2048,
            "updates": 1000,
            "obedience.threshold": 0.1 * scale,
            "obedience.margin": 0,
        }
        summary = jaxmsg.train(prosecutor | payoffs, "direct", 2, set=changes).summary
        return (summary["sender_return"] - offset) / scale

    for scale, offset in ((1, 0), (1000, 0), (1, 100)):
        np.testing.assert_allclose(convictions(scale, offset), 0.5, atol=0.015)


def test_direct_nears_the_optimum_of_a_sequential_game(root):
    changes = {"episodes": 256, "updates": 1000}
    summary = jaxmsg.train(root / "examples" / "maintenance.toml", "direct", 2, set=changes).summary
    assert summary["optimum_share"].between(0.85, 1.02).all()
    assert (summary["receiver_regret"] < 0.1).all()
