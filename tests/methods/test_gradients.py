import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmsg import (
    ConstraintInputs,
    Obedience,
    obedience_by_action,
    obedience_slacks,
    presets,
    signal_values,
    signaling_gradient,
)
from jaxmsg.core.keys import configure
from jaxmsg.exact import scoring
from jaxmsg.exact.tables import tabulate
from jaxmsg.games.signaling.reaching_goals import ReachingGoals
from jaxmsg.learning.distributions import log_softmax

pytestmark = pytest.mark.usefixtures("unoptimised")


def test_the_marginal_gradient_with_true_critics_is_the_gradient_of_the_return():
    discount, tables = 0.7, tabulate(ReachingGoals(horizon=60))  # 0.7^60 is under rounding error
    logits = jax.random.normal(jax.random.key(0), (576, 9))
    responses = jax.nn.softmax(2 * jax.random.normal(jax.random.key(1), (9, 9, 4)))

    def play(logits):
        return scoring.joint_play(jax.nn.softmax(logits), responses, tables.observations)

    def exact_return(logits):
        visits = scoring.occupancy(tables, play(logits), discount)
        return jnp.sum(visits[:, None] * play(logits) * tables.sender_rewards)

    critic = scoring.action_values(tables, play(logits), tables.sender_rewards, discount)
    log_scheme, pull_back = jax.vjp(log_softmax, logits)
    values = signal_values(responses, tables.observations, critic)
    (estimate,) = pull_back(
        signaling_gradient(log_scheme, scoring.occupancy(tables, play(logits), discount), values)
    )
    truth = jax.grad(exact_return)(logits)
    assert jnp.abs(truth).max() > 0.01
    np.testing.assert_allclose(estimate, truth, atol=2e-6)


@pytest.mark.parametrize(
    ("method", "changes"),
    [
        ("sgoc", {}),
        ("direct", {"obedience.handler": "penalty"}),
        ("pgoc", {"obedience.handler": "stringent"}),
        ("dial", {}),
        ("sgoc", {"sender.estimator": "gumbel", "obedience.form": "sampled", "sender.network": "conv"}),
    ],
)
@pytest.mark.slow
def test_tabulated_and_per_sample_updates_agree(method, changes):
    small = {"game.size": 2, "game.horizon": 6, "episodes": 8, "sender.width": 8, "receiver.width": 8}
    tabulated, per_sample = (
        presets.game_spec("reaching-goals").trainer(method, small | changes | {"networks": networks})
        for networks in ("tabulated", "per-sample")
    )
    start = jax.jit(tabulated.init)(jax.random.PRNGKey(0))
    # After one step Adam's moments hold the gradients. Its parameters would hide their sizes.
    first, second = (jax.jit(trainer.update)(start) for trainer in (tabulated, per_sample))
    for (path, one), other in zip(jax.tree.leaves_with_path(first), jax.tree.leaves(second), strict=True):
        if "parameters" not in jax.tree_util.keystr(path):
            np.testing.assert_allclose(
                one, other, rtol=2e-3, atol=1e-3 * np.abs(one).max(), err_msg=str(path)
            )
    assert np.abs(first[0].sender.policy.optimiser[1][0].mu).max() > 0


def letter(praise_for_weak):
    """Weak and strong students before an obedient recruiter, with true values."""
    scheme, prior = jnp.array([[1 - praise_for_weak, praise_for_weak], [0, 1]]), jnp.array([2, 1]) / 3
    values = jnp.array([[0.0, -1.0], [0.0, 1.0]])
    return ConstraintInputs(
        jnp.zeros(2, int), prior, prior[:, None] * scheme, scheme, jnp.eye(2)[None], values, 100
    )


def update(inputs, **settings):
    obedience = configure(Obedience(), {"margin": 0.0, "weight": 3.0} | settings)
    multipliers, state = obedience.init(1, 2, 2)
    return obedience.update(inputs, state, multipliers, scales=(1.0, 1.0), exploration=0.1, progress=0.0)


@pytest.mark.parametrize("form", ["signal", "action"])
def test_violation_by_hand(form):
    # Hiring on praise earns 1/3 - 2/3 * 0.75, and praise is sent with probability 5/6.
    assert update(letter(0.75), form=form).violation == pytest.approx(1 / 6, abs=1e-6)
    assert update(letter(0.75), form=form, threshold=0.1).violation == pytest.approx(1 / 6 + 0.1, abs=1e-6)
    assert update(letter(0.75), form=form, margin=0.12).violation == pytest.approx(1 / 6 + 0.1, abs=1e-6)
    assert update(letter(0.25), form=form).violation == 0


def test_the_sampled_form_weighs_signals_by_their_squares():
    pooled = 2 / 3 * (0.25**2 - 0.75**2) + 1 / 3
    assert update(letter(0.75), form="sampled", threshold=0.3).violation == pytest.approx(
        0.3 - pooled, abs=1e-6
    )


def test_each_handler_s_bonus():
    np.testing.assert_allclose(update(letter(0.75), handler="penalty").bonus, [[0, -3], [0, 3]])
    np.testing.assert_allclose(update(letter(0.25), handler="penalty").bonus, 0)
    np.testing.assert_allclose(update(letter(0.25), handler="stringent").bonus, [[0, -3], [0, 0]])
    assert update(letter(0.75)).multipliers[0, 0, 1] > 1 > update(letter(0.25)).multipliers[0, 0, 1]
    assert update(letter(1.0), step=1e3).multipliers.max() == 3


def test_synonyms_owe_each_other_no_margin():
    synonyms = letter(0.5)._replace(responses=jnp.array([[[1.0, 0.0], [1.0, 0.0]]]))
    assert update(synonyms, margin=0.5).violation == 0


@pytest.mark.parametrize("actions", [[2], [3, 0], [1, 1, 0, 3, 2]])
def test_any_deviations_have_the_slacks_of_their_actions(actions):
    draws, visits = np.random.default_rng(0), jnp.full(6, 1 / 6)
    scheme, responses = jnp.array(draws.dirichlet([1] * 3, 6)), jnp.array(draws.dirichlet([1] * 4, (2, 3)))
    inputs = ConstraintInputs(
        jnp.arange(6) % 2, visits, scheme / 6, scheme, responses, draws.normal(size=(6, 4)), 100
    )
    inputs = inputs._replace(threshold=0.1, action_margins=draws.random((2, 4, 4)) * (1 - np.eye(4)))
    found = obedience_slacks(inputs, jnp.array([np.eye(4)[actions]] * 2)).slack
    np.testing.assert_allclose(found, obedience_by_action(inputs).slack[:, np.array(actions)], atol=1e-6)
