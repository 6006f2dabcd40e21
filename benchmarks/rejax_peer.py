"""rejax PPO steering the ship of Reaching Goals to the sender's goal. Prints its steps per second.

It gets what jaxmsg gets: the same rules, 64-64 ReLU networks, episodes of 50 steps, one epoch of one
minibatch, and vmapped seeds on each device. It is never evaluated.
"""

import sys
import time
from typing import Any

import jax
import jax.numpy as jnp
from gymnax.environments import environment, spaces
from rejax import PPO

from jaxmsg.core.batching import vmap_leading
from jaxmsg.engine.runtime import prepare
from jaxmsg.games.signaling.reaching_goals import ReachingGoals
from jaxmsg.learning.networks import one_hot


class Steering(environment.Environment):
    def __init__(self, game: ReachingGoals) -> None:
        self.game = game

    def step(self, key: jax.Array, state: Any, action: jax.Array, params: Any = None) -> Any:
        cells, step = state
        move_key, reset_key = jax.random.split(key)
        moved = self.game.move(self.game.chance(move_key, ()), cells, action)
        done = step + 1 == self.game.horizon
        state = jnp.where(done, self.game.reset(reset_key), moved), jnp.where(done, 0, step + 1)
        return self._observe(state[0]), state, self.game.rewards(cells, action)[0], done, {}

    def reset(self, key: jax.Array, params: Any = None) -> Any:
        cells = self.game.reset(key)
        return self._observe(cells), (cells, jnp.zeros((), jnp.int32))

    def action_space(self, params: Any = None) -> spaces.Discrete:
        return spaces.Discrete(4)

    def observation_space(self, params: Any = None) -> spaces.Box:
        return spaces.Box(0, 1, (3 * self.game.cells,))

    def _observe(self, cells: jax.Array) -> jax.Array:
        return one_hot(cells, (self.game.cells,) * 3)


def steps_per_second(size: int, updates: int, episodes: int = 256, runs_per_device: int = 1) -> float:
    game = ReachingGoals(size=size)
    steps = updates * episodes * game.horizon
    ppo = PPO.create(
        env=Steering(game),
        env_params=environment.EnvParams(),
        agent_kwargs={"hidden_layer_sizes": (64, 64), "activation": "relu"},
        num_envs=episodes,
        num_steps=game.horizon,
        num_epochs=1,
        num_minibatches=1,
        total_timesteps=steps,
        eval_freq=steps,
        skip_initial_evaluation=True,
    ).replace(eval_callback=lambda *_: 0)
    keys = jax.random.split(jax.random.PRNGKey(0), (jax.device_count(), runs_per_device))
    compiled = jax.pmap(lambda keys: vmap_leading(ppo.train, keys)).lower(keys).compile()
    started = time.perf_counter()
    jax.block_until_ready(compiled(keys))
    return len(keys) * runs_per_device * steps / (time.perf_counter() - started)


if __name__ == "__main__":
    prepare()
    print(steps_per_second(int(sys.argv[1]), int(sys.argv[2])))
