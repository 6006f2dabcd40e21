"""The rules that an n-agent game must follow, checked on sampled episodes."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxmsg.core.errors import InputError, blame
from jaxmsg.games.team.interface import TeamGame

_EPISODES = 64
_MOST_STEPS = 50


def check_team_game(game: TeamGame) -> list[str]:
    """Raises InputError at the first broken rule; returns what was checked."""
    with blame(f"{type(game).__name__} breaks the contract"):
        layout = game.layout
        _require(
            min(layout.agents, layout.actions, layout.horizon) >= 1, "its layout's sizes must be at least 1"
        )
        _require(len(layout.action_names) in (0, layout.actions), "action_names must name every action")
        _check_shapes(game)
        _check_values(game)
    return ["shapes and types", f"observations, legal actions and rewards in {_EPISODES} random episodes"]


def _require(holds: Any, rule: str) -> None:
    if not holds:
        raise InputError(rule)


def _check_shapes(game: TeamGame) -> None:
    agents, key = game.layout.agents, jax.random.key(0)
    state, actions = jax.eval_shape(type(game).reset, game, key), jnp.zeros(agents, int)
    following, rewards, ended = jax.eval_shape(type(game).step, game, key, state, actions)
    kinds = [jax.tree.map(lambda leaf: (leaf.shape, leaf.dtype), each) for each in (state, following)]
    _require(kinds[0] == kinds[1], "step must return a state with the shapes and types that reset gives")
    _require(rewards.shape == (agents,), f"step must return a reward for each of {agents} agents")
    _require(ended.shape == () and ended.dtype == bool, "step's third result must be one bool")
    seen, sizes = jax.eval_shape(type(game).observe, game, state), game.layout.observation_sizes
    _require(seen.ndim == 2 and len(seen) == agents, f"observe must return a row for each of {agents} agents")
    if sizes is None:
        _require(
            jnp.issubdtype(seen.dtype, jnp.floating), "observe must return floats, or set observation_sizes"
        )
    else:
        whole = jnp.issubdtype(seen.dtype, jnp.integer)
        _require(
            whole and seen.shape[1] == len(sizes), "observe must return an integer for each observation size"
        )
    for name, shape in (
        ("legal", (agents, game.layout.actions)),
        ("speaks", (agents,)),
        ("hears", (agents,) * 2),
    ):
        flags = jax.eval_shape(getattr(type(game), name), game, state)
        _require(flags.shape == shape and flags.dtype == bool, f"{name} must return bools of shape {shape}")
    outcome = jax.eval_shape(type(game).outcome, game, state, rewards)
    scalars = all(value.shape == () for value in outcome.values())
    _require("score" in outcome and scalars, "outcome must return a dict of scalars that has a score")


def _check_values(game: TeamGame) -> None:
    layout = game.layout

    def episode(game: TeamGame, key: jax.Array) -> Any:
        def step(carry: tuple[Any, Any], keys: jax.Array) -> tuple[Any, Any]:
            state, live = carry
            legal = game.legal(state)
            actions = jax.random.categorical(keys[0], jnp.where(legal, 0.0, -jnp.inf))
            following, rewards, ended = game.step(keys[1], state, actions)
            return (following, live & ~ended), (live, game.observe(state), legal, rewards)

        keys = jax.random.split(key, (min(layout.horizon, _MOST_STEPS) + 1, 2))
        return jax.lax.scan(step, (game.reset(keys[0, 0]), jnp.asarray(True)), keys[1:])[1]

    play = jax.jit(jax.vmap(episode, (None, 0)))
    live, seen, legal, rewards = jax.device_get(play(game, jax.random.split(jax.random.key(0), _EPISODES)))
    _require(np.isfinite(seen[live]).all(), "an observation is not finite")
    _require(np.isfinite(rewards[live]).all(), "a reward is not finite")
    _require(legal.any(axis=-1)[live].all(), "an agent has no legal action")
    _require(
        not layout.still or (seen == seen[:, :1])[live].all(),
        "observations change, but the layout says still",
    )
    if layout.observation_sizes:
        inside = (seen[live] >= 0) & (seen[live] < layout.observation_sizes)
        _require(inside.all(), f"an observation is outside observation_sizes, {layout.observation_sizes}")
