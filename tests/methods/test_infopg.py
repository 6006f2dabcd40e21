import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmsg
from jaxmsg.methods.team.infopg.information import action_mi, influence, mi_bounds

pytestmark = pytest.mark.usefixtures("unoptimised")

KEY = jax.random.PRNGKey(0)
SMALL = {"agent__width": 16, "episodes": 8, "standardise": False}


@pytest.mark.parametrize("rounds", range(4))
def test_an_observation_reaches_exactly_k_hops(trainer, rounds):
    team = trainer("pistonball", "adv-infopg", messages__rounds=rounds, **SMALL)

    def logits(seen):
        return team.think(team.stacked_model().caller(team.stacked_model().init(KEY).parameters), seen, None)[
            0
        ]

    jacobian = jax.jit(jax.jacfwd(logits))(jax.random.normal(KEY, (5, 1, 8)))
    reached = np.asarray(jacobian).any(axis=(1, 2, 4, 5))
    np.testing.assert_array_equal(reached, np.abs(np.arange(5)[:, None] - np.arange(5)) <= rounds)


def actor_gradient(team, reward, agents=slice(None)):
    def gradient():
        state, steps = team.gather(team.init(KEY))
        steps = steps._replace(rewards=jnp.full_like(steps.rewards, reward))
        return jax.grad(lambda flat: team.losses(state, flat, steps)["actor_loss"][agents].sum())(
            state.weights.parameters
        )

    return jax.jit(gradient)()


def test_infopg_never_pushes_an_action_down(trainer):
    team = trainer("relay", "infopg", **SMALL)
    assert not actor_gradient(team, -1.0).any()
    assert actor_gradient(team, 1.0).any()


@pytest.mark.parametrize("detach", [False, True])
def test_the_actor_loss_spares_the_critic_and_reaches_neighbours_unless_detached(trainer, detach):
    team = trainer("relay", "adv-infopg", messages__rounds=1, messages__detach=detach, **SMALL)
    gradient = actor_gradient(team, -1.0, 0)
    assert gradient.any(axis=1).tolist() == [True, not detach, False]
    assert not any(
        leaf.any()
        for leaf in jax.tree.leaves(team.stacked_model().model.unflatten(gradient)["params"]["critic"])
    )


def test_the_faulty_agent_never_changes(trainer):
    team = trainer("relay", "adv-infopg", game__faulty=1, **SMALL)
    before = jax.jit(team.init)(KEY)
    after, _ = jax.jit(team.update)(before)
    for old, new in zip(jax.tree.leaves(before.weights), jax.tree.leaves(after.weights), strict=True):
        np.testing.assert_array_equal(old[1], new[1])
        assert (old[2] != new[2]).any()


def test_information_measures_at_known_points():
    np.testing.assert_allclose(mi_bounds(jnp.array([1 / 3, 1]), 3), [[-0.3662, 0], [0, 2.1972]], atol=1e-4)
    one, other = jax.random.randint(KEY, (2, 100_000), 0, 3)
    table = action_mi(jnp.stack([one, other, one]), 3)
    assert abs(table[0, 1]) < 0.001
    assert table[0, 2] == pytest.approx(np.log(3), abs=0.01)
    assert influence(jnp.eye(3)) == pytest.approx(np.log(3))
    assert influence(jnp.tile(jnp.array([0.2, 0.3, 0.5]), (32, 1))) < 1e-6


@pytest.mark.slow
def test_relay_is_solved_through_the_informed_agents_message():
    results = jaxmsg.train("relay", seeds=1, set={"evaluations": 1}, progress=False)
    assert results.summary["score"][0] > 0.96
    assert results.policy()["influence"][2].tolist() == pytest.approx([np.log(3), 0, 0], abs=0.06)
    assert jaxmsg.render(results, out="influence.pdf").read_bytes().startswith(b"%PDF")


def test_measured_influence_reaches_exactly_k_hops(trainer):
    team = trainer("pistonball", "adv-infopg", game__agents=3, messages__rounds=1, **SMALL)
    state = jax.jit(team.init)(KEY)
    # Larger weights, since a new policy is nearly uniform whatever it hears.
    state = state._replace(weights=state.weights._replace(parameters=4 * state.weights.parameters))
    influence = np.asarray(jax.jit(team.policies)(state)["influence"])
    neighbours = np.abs(np.arange(3)[:, None] - np.arange(3)) == 1
    assert influence[neighbours].min() > 1e-5 > 1e-6 > influence[~neighbours].max()
