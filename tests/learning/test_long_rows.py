import jax
import numpy as np
import pytest

from jaxmsg.learning.distributions import pick_among, thresholds


@pytest.mark.parametrize("count", [3, 1024, 1025, 100_000])
def test_thresholds_are_cumulative_sums_at_any_length(count):
    probabilities = np.random.default_rng(0).dirichlet(np.ones(count), 2)
    np.testing.assert_allclose(jax.jit(thresholds)(probabilities), probabilities.cumsum(1)[:, :-1], atol=1e-5)


def test_only_allowed_choices_are_picked_from_a_long_row():
    allowed = np.tile(np.isin(np.arange(5000), [7, 4999]), (2, 1))
    assert jax.jit(pick_among)(allowed, np.array([0.0, 0.999])).tolist() == [7, 4999]


def test_no_array_holds_a_large_vocabulary_for_many_games(trainer):
    population = trainer("referential", "reinforce", game__vocabulary=100_000, game__agents=1, agent__width=1)
    state = jax.eval_shape(population.init, jax.random.PRNGKey(0))
    program = jax.jit(population.policies).lower(state).compile()
    assert program.memory_analysis().temp_size_in_bytes < 200 * 4 * 100_000
