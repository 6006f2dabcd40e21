"""Several receivers, a sender that sees little, receivers that look ahead or remember, and newcomers."""

import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmsg
from jaxmsg import presets
from jaxmsg.cli.main import main

SMALL = {"episodes": 1024, "updates": 1500, "evaluations": 1, "scoring_episodes": 20_000}


class TwoRecruiters(jaxmsg.SignalingGame):
    """One student in five is strong. One recruiter hires at a belief of 1/2, the other at 3/4."""

    public: bool = False

    @property
    def layout(self):
        return jaxmsg.Layout(2, 4, state_sizes=(2,), receivers=2, public=self.public)

    def reset(self, key):
        return jax.random.bernoulli(key, 0.2, (1,)).astype(jnp.int32)

    def observe(self, state):
        return jnp.zeros((2, 0), jnp.int32)

    def rewards(self, state, action):
        return action.sum() * 1.0, action * jnp.where(state[0] == 1, 1.0, jnp.array([-1.0, -3.0]))


@pytest.mark.parametrize(("public", "hires"), [(False, 0.602), (True, 0.508)])
@pytest.mark.slow
def test_each_receiver_has_constraints_of_its_own(public, hires):
    # With a margin m, a recruiter that loses c on a weak student hires 0.2 (1 + c) / (c + m) of all:
    # 0.348 and 0.254. In public, the best is to give both the second's.
    changes = SMALL | {"game.public": public, "obedience.margin": 0.15, "receiver.exploration": 0.5}
    summary = jaxmsg.train(TwoRecruiters(), "direct", 2, set=changes).summary
    np.testing.assert_allclose(summary["sender_return"], hires, atol=0.04)
    assert (summary[["receiver_0_return", "receiver_1_return"]] > 0).all(axis=None)
    assert (summary["receiver_regret"] < 0.01).all()


@pytest.mark.parametrize("public", [False, True])
@pytest.mark.parametrize(
    ("method", "changes"),
    [("direct", {}), ("pgoc", {}), ("dial", {}), ("sg", {"sender.estimator": "gumbel"})],
)
def test_every_method_traces_with_several_receivers(method, changes, public):
    trainer = presets.game_spec("reaching-goals").trainer(
        method, changes | {"game.receivers": 2, "game.public": public}
    )
    state = jax.eval_shape(trainer.init, jax.random.PRNGKey(0))
    assert jax.eval_shape(trainer.update, state)[0].receivers.policy.parameters.shape[0] == 2
    assert len(jax.eval_shape(trainer.scheme, state, jnp.zeros((1, 5), int))) == (1 if public else 2)


def test_a_public_recommendation_names_each_receiver_s_action():
    trainer = presets.game_spec("reaching-goals").trainer(
        "direct", {"game.receivers": 2, "game.public": True}
    )
    assert trainer.sender.objective.obeyed(trainer.game.layout)[:, 0, 14].argmax(axis=-1).tolist() == [2, 3]


@pytest.mark.slow
def test_a_sender_cannot_use_what_it_does_not_see():
    # The evidence is wrong one time in five. A conviction needs 0.24 + 0.06 x >= 0.14 + 0.56 x: x = 0.2.
    game = {
        "states": ["innocent, clean", "innocent, suspect", "guilty, clean", "guilty, suspect"],
        "sender_observation": ["clean", "suspect", "clean", "suspect"],
        "actions": ["acquit", "convict"],
        "prior": [0.56, 0.14, 0.06, 0.24],
        "sender_reward": [[0, 1]] * 4,
        "receiver_reward": [[1, 0], [1, 0], [0, 1], [0, 1]],
    }
    results = jaxmsg.train(game, "direct", 2, set=SMALL | {"episodes": 8192})
    assert results.summary["sender_return"].between(0.47, 0.38 + 0.2 * 0.62).all()
    np.testing.assert_array_equal(*np.split(results.policy()["scheme"], 2))


@pytest.mark.slow
def test_a_far_sighted_receiver_is_valued_at_its_own_discount():
    # Waiting pays 0 now and 3 next; cashing in pays 1. It is worth waiting above a discount of 1/2.
    game = {
        "states": ["poor", "rich"],
        "observation": ["poor", "rich"],
        "actions": ["cash", "wait"],
        "prior": [1, 0],
        "horizon": 10,
        "transition": [[[1, 0], [0, 1]], [[1, 0], [1, 0]]],
        "sender_reward": [[0, 0], [0, 0]],
        "receiver_reward": [[1, 0], [3, 3]],
    }
    changes, sweep = SMALL | {"episodes": 32}, {"receiver.discount": [0.3, 0.9]}
    summary = jaxmsg.train(game, "silent", 1, set=changes, sweep=sweep).summary
    np.testing.assert_allclose(summary["receiver_return"], [10, 15], atol=0.05)
    np.testing.assert_allclose(summary["receiver_regret"], 0, atol=0.05)


@pytest.mark.slow
def test_only_a_receiver_with_memory_can_use_an_earlier_observation():
    game = {
        "states": ["left shown", "right shown", "left hidden", "right hidden"],
        "observation": ["left", "right", "dark", "dark"],
        "actions": ["left", "right"],
        "prior": [0.5, 0.5, 0, 0],
        "horizon": 2,
        "transition": [[[0, 0, 1, 0]] * 2, [[0, 0, 0, 1]] * 2] * 2,
        "sender_reward": [[0, 0]] * 4,
        "receiver_reward": [[0, 0], [0, 0], [1, 0], [0, 1]],
    }
    changes = SMALL | {"episodes": 64, "scoring_episodes": 1000}
    summary = jaxmsg.train(
        game, "sgoc", 1, set=changes | {"sender.learning_rate": 0}, sweep={"receiver.memory": [0, 8]}
    ).summary
    np.testing.assert_allclose(summary["receiver_return"], [0.5, 1], atol=0.05)
    # No deviation that uses the memory was tried, so only the regret of the others is known.
    assert summary["receiver_regret"].isna().tolist() == [False, True]
    assert summary["receiver_regret_memoryless"][1] < 0.05


@pytest.fixture
def folder(letter_sweep):
    return shutil.copytree(letter_sweep.path, "out")


@pytest.mark.slow
def test_fresh_receivers_believe_an_obedient_sender(folder, capsys):
    table = jaxmsg.credibility(folder, receivers=1)
    assert len(table) == 8
    assert table["share_kept"].between(0.97, 1.03).all()
    # Had the sender gone on learning, or the old receiver been kept, this would be near 1 as well.
    assert main(["credibility", folder, "--receivers=1", "--set=receiver.learning_rate=0"]) == 0
    returns = [float(line.split()[4]) for line in capsys.readouterr().out.splitlines() if "sgoc" in line]
    assert returns == pytest.approx([0.5, 0.5], abs=0.04)


def test_crossplay_fails_between_opposite_languages(folder):
    summary = jaxmsg.load(folder).summary[:4]
    matrix = jaxmsg.crossplay(folder)["sender_return"][:16].to_numpy().reshape(4, 4)
    own, language = (
        summary["sender_return"].to_numpy()[:, None],
        summary["signal_given_strong"].round().to_numpy(),
    )
    assert set(language) == {0, 1}
    np.testing.assert_allclose(matrix, np.where(language[:, None] == language, own, 1 - own), atol=0.01)
