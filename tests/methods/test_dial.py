import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmsg
from jaxmsg.analysis.protocols import tree_leaves
from jaxmsg.learning.channels import dru
from jaxmsg.learning.returns import lambda_returns

KEY = jax.random.PRNGKey(0)


def test_the_dru_is_noisy_in_training_and_hard_afterwards():
    sent = dru(jnp.full(100_000, 2.0), 2 * jax.random.normal(KEY, (100_000,)))
    assert (sent > 0.5).mean() == pytest.approx(0.841, abs=0.01)
    assert dru(jnp.array([-0.25, 0, 0.25]), None).tolist() == [0, 0, 1]


@pytest.mark.parametrize(("method", "crosses"), [("dial", True), ("rial", False)])
@pytest.mark.usefixtures("unoptimised")
def test_a_gradient_crosses_between_agents_only_under_dial(trainer, method, crosses):
    team = trainer(
        "switch-riddle", method, agent__shared=False, agent__width=8, episodes=16, standardise=False
    )
    state = jax.jit(team.init)(KEY)
    gradients = jax.jit(jax.grad(lambda flat: team.losses(state, flat, KEY)[0][0]))(state.weights.parameters)
    assert gradients.any(axis=1).tolist() == [True, crosses, crosses]


@pytest.mark.parametrize(
    ("trace", "expected"), [(0, [11, 17, 3]), (1, [2.75, 3.5, 3]), (0.5, [8.5625, 10.25, 3])]
)
def test_lambda_returns(trace, expected):
    rewards, values, last = jnp.array([1.0, 2, 3]), jnp.array([20.0, 30, 40]), jnp.array([False, False, True])
    assert lambda_returns(rewards, values, last, last & False, 0.5, trace).tolist() == expected
    assert lambda_returns(rewards, values, last & False, last | True, 0.5, trace).tolist() == [11, 17, 23]


@pytest.fixture(scope="module")
def riddle(tmp_path_factory):
    out = tmp_path_factory.mktemp("riddle") / "run"
    return jaxmsg.train(
        "switch-riddle", "dial", 2, set={"updates": 800, "evaluations": 4}, out=out, progress=False
    )


@pytest.mark.slow
def test_messages_beat_silence_and_nothing_leaks_without_them(riddle):
    assert riddle.summary["score"].max() > 0.9
    assert riddle.curves["blanked_score"].max() <= 390 / 540 + 1e-6
    exact = riddle.summary["score"] * 540
    np.testing.assert_allclose(exact, exact.round(), atol=1e-3)


@pytest.mark.slow
def test_the_tree_starts_with_a_first_visit_that_sends(riddle):
    team, state = jaxmsg.restore(riddle)
    leaves = tree_leaves(jax.device_get(jax.jit(lambda: team.play(state, KEY, 512)[0])()))
    assert [path for path in leaves if path[0] == 0] == [(0, True, -1)]
    assert leaves[0, True, -1][0][0].startswith("send")


@pytest.mark.usefixtures("unoptimised")
def test_scoring_uses_stored_statistics_so_episodes_do_not_affect_each_other(trainer):
    team = trainer("multi-step-mnist", "dial", agent__batch_norm=True, agent__width=8, standardise=False)
    state = jax.jit(team.init)(KEY)
    starts = jax.vmap(team.game.reset)(jax.random.split(KEY, 8))
    seen = [
        team.policy(state, team.game, each).memory.seen
        for each in (starts, jax.tree.map(lambda x: x[:2], starts))
    ]
    np.testing.assert_allclose(seen[0][:, :2], seen[1], atol=1e-4)


@pytest.mark.slow
def test_commnet_spreads_over_the_levers_and_silence_cannot():
    keys = {
        "game.pool": 20,
        "agent.objective": "supervised",
        "updates": 400,
        "episodes": 64,
        "greedy": True,
        "evaluations": 1,
    }
    table = jaxmsg.train("levers", "commnet,silent", 1, set=keys, progress=False).summary.set_index("method")
    assert table["score"]["commnet"] > 0.9
    assert table["score"]["silent"] < 0.718266 + 0.005
