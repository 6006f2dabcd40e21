"""Step a game at random on one core, beside another library's version: python stepping.py GAME

Prints steps a second. Every step's observations and rewards are used, so that none is compiled away.
"""

import importlib.util
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jaxmsg.games.team.interface import TeamGame
from jaxmsg.games.team.pistonball import Pistonball
from jaxmsg.games.team.switch_riddle import SwitchRiddle
from jaxmsg.methods.team.rollout import Policy, Turn, begin, by_agent, draw_starts, random_policy, rollout

EPISODES, STEPS = 1024, 100


def rate(run: Callable[[], Any], steps: int) -> float:
    jax.block_until_ready(run())
    started, runs = time.perf_counter(), 0
    while time.perf_counter() - started < 2:
        jax.block_until_ready(run())
        runs += 1
    return runs * steps / (time.perf_counter() - started)


def ours(game: TeamGame) -> float:
    def act(memory: None, turn: Turn) -> tuple[None, jax.Array, jax.Array]:
        return *random_policy().act(memory, turn)[:2], by_agent(game.observe, turn.states).sum()

    @jax.jit
    def play(key: jax.Array) -> jax.Array:
        steps, _, _ = rollout(game, Policy(act), begin(game, draw_starts(game, key, EPISODES)), key, STEPS)
        return steps.rewards.sum() + steps.notes.sum()

    return rate(lambda: play(jax.random.key(0)), EPISODES * STEPS)


def jaxmarl_switch_riddle() -> float:
    import jaxmarl

    env = jaxmarl.make("switch_riddle", num_agents=3)

    @jax.jit
    def play(key: jax.Array) -> jax.Array:
        def step(states: Any, given: tuple[jax.Array, jax.Array]) -> tuple[Any, jax.Array]:
            actions = dict(zip(env.agents, given[1], strict=True))
            seen, states, rewards, _, _ = jax.vmap(env.step)(
                jax.random.split(given[0], EPISODES), states, actions
            )
            return states, sum(jnp.sum(leaf) for leaf in jax.tree.leaves((seen, rewards)))

        actions = (3 * jax.random.uniform(key, (STEPS, 3, EPISODES))).astype(int)
        _, states = jax.vmap(env.reset)(jax.random.split(key, EPISODES))
        return jax.lax.scan(step, states, (jax.random.split(key, STEPS), actions))[1].sum()

    return rate(lambda: play(jax.random.PRNGKey(0)), EPISODES * STEPS)


def pettingzoo_pistonball() -> float:
    from pettingzoo.butterfly.pistonball import pistonball

    env = pistonball.parallel_env(n_pistons=5, continuous=False, max_cycles=200)
    env.reset(seed=0)

    def step() -> None:
        env.step({agent: env.action_space(agent).sample() for agent in env.agents})
        if not env.agents:
            env.reset()

    return rate(step, 1)


if __name__ == "__main__":
    if sys.argv[1] == "switch-riddle":
        rates = {
            "jaxmsg": ours(SwitchRiddle()),
            "peer": importlib.util.find_spec("jaxmarl") and jaxmarl_switch_riddle(),
        }
    else:
        rates = {"jaxmsg": ours(Pistonball()), "peer": pettingzoo_pistonball()}
        rates |= {f"{count} pistons": ours(Pistonball(agents=count)) for count in (10, 20)}
    print(json.dumps(rates))
