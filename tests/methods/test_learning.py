"""Games small enough to learn in a second, against their known answers."""

import jax
import numpy as np
import pytest

import jaxmsg


def test_sgoc_meets_the_closed_form(letter_sweep):
    summary = letter_sweep.summary
    np.testing.assert_allclose(summary["sender_return"], 2 / 3 - summary["obedience.threshold"], atol=0.015)
    np.testing.assert_allclose(summary["receiver_return"], summary["obedience.threshold"], atol=0.015)


@pytest.mark.slow
def test_a_margin_meets_the_closed_form():
    changes = {"obedience.margin": 0.25, "obedience.threshold": 0.05}
    summary = jaxmsg.train("recommendation-letter", "direct", 2, set=changes).summary
    np.testing.assert_allclose(summary["sender_return"], (2 / 3 - 0.05) / 1.25, atol=0.015)


@pytest.mark.parametrize(
    ("method", "both"), [("sg", 0), ("pg", 0), ("silent", 0), ("dial", 1 / 3), ("honest", 1 / 3)]
)
@pytest.mark.slow
def test_the_letter_game_without_obedience(method, both):
    summary = jaxmsg.train("recommendation-letter", method, 2).summary
    np.testing.assert_allclose(summary[["sender_return", "receiver_return"]], both, atol=0.01)


def test_without_obedience_a_trusted_sender_lies_until_trust_is_lost(letter_sweep, trainer):
    def returns(sender_learning_rate):
        sg = trainer("recommendation-letter", "sg", sender__learning_rate=sender_learning_rate)
        _, trusted = jaxmsg.restore(letter_sweep, "sgoc-1-seed0")
        sender = trusted.sender._replace(receiver_critic=None, multipliers=None)
        return play_on(sg, trusted._replace(step=0 * trusted.step, sender=sender))

    @jax.jit
    def play_on(sg, state):
        def step(state, _):
            return sg.update(state)[0], sg.evaluate(state)["sender_return"]

        return jax.lax.scan(step, state, length=1500)[1]

    lying, steady = returns(5e-3), returns(0)
    assert lying.max() > 0.8 and lying[-1] < 0.02
    np.testing.assert_allclose(steady[-1], 2 / 3 - 0.2, atol=0.02)


@pytest.mark.slow
def test_reaching_goals_is_learned():
    how = {"set": {"updates": 1500, "evaluations": 1}, "runs_per_device": 2}
    summary = jaxmsg.train("reaching-goals", "direct,sgoc", 4, **how).summary.groupby("method")
    # An honest sender earns -14.6, one with no constraints about 200, and the optimum is 444.66.
    assert summary["sender_return"].min()["direct"] > 435
    assert summary["sender_return"].median()["sgoc"] > 300
    assert summary["receiver_regret"].median().max() < 1


@pytest.mark.slow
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


@pytest.mark.slow
def test_direct_nears_the_optimum_of_a_sequential_game(root):
    changes = {"episodes": 256, "updates": 1000}
    summary = jaxmsg.train(root / "examples" / "maintenance.toml", "direct", 2, set=changes).summary
    assert summary["optimum_share"].between(0.85, 1.02).all()
    assert (summary["receiver_regret"] < 0.1).all()
