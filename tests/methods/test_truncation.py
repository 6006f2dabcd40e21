"""A time limit is not an ending: the last step counts, and so does what it leads to."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmsg
from jaxmsg.methods.team.rollout import begin, draw_starts, final_values, next_values, rollout

KEY = jax.random.PRNGKey(0)


class Orchard(jaxmsg.TeamGame):
    """Picking (1) pays 1 at once, and watering (0) 4 at the next step. The score is who waters."""

    truncated: bool = True
    horizon: int = 1

    @property
    def layout(self):
        return jaxmsg.TeamLayout(2, 2, self.horizon, observation_sizes=(2,), truncated=self.truncated)

    def reset(self, key):
        return jax.random.randint(key, (2,), 0, 2)

    def observe(self, state):
        return state[:, None]

    def step(self, key, state, actions):
        return 1 - actions, actions + 4.0 * state, jnp.asarray(False)

    def outcome(self, state, returns):
        return {"score": state.mean()}


@pytest.mark.parametrize(
    ("method", "keys", "waters"),
    [("a2c", {}, 1), ("a2c", {"game.truncated": False}, 0), ("a2c", {"segment": 3}, 1), ("rial", {}, 1)],
)
@pytest.mark.slow
def test_the_last_step_looks_past_a_time_limit_but_not_past_an_ending(method, keys, waters):
    keys = keys | {"updates": 400, "evaluations": 1, "episodes": 64}
    assert jaxmsg.train(Orchard(), method, 2, set=keys).summary["score"].tolist() == [waters] * 2


class Counter(Orchard):
    def step(self, key, state, actions):
        return state + 10, jnp.zeros(2), jnp.asarray(False)


@pytest.mark.usefixtures("unoptimised")
@pytest.mark.parametrize(("horizon", "segment"), [(3, None), (3, 8), (1, 4), (5, 2)])
def test_every_step_bootstraps_from_the_state_that_it_led_to(horizon, segment):
    game = Counter(horizon=horizon)
    policy = jaxmsg.Policy(lambda memory, turn: (memory, 0 * turn.previous, turn.states.T + turn.ages))
    start = begin(game, draw_starts(game, KEY, 6))
    start = start._replace(ages=jnp.arange(6) % horizon) if segment else start
    steps, _, memory = rollout(game, policy, start, KEY, segment)
    final = final_values(game, policy, memory, steps, KEY, lambda notes: notes)
    np.testing.assert_array_equal(next_values(steps, steps.notes, final), steps.notes + 10 + (horizon > 1))
