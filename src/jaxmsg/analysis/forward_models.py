"""What predictions and edge norms say about a team. Axes are [T, E, A, ...]."""

from typing import Any, TypeGuard

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.core.drawing import Diagram
from jaxmsg.games.team.grid import Field, GridGame, length

OFFSETS = np.arange(-4, 5)


def on_a_grid(game: Any) -> TypeGuard[GridGame]:
    return isinstance(game, GridGame)


def still_perfect(right: Array) -> Array:
    """Whether every agent has been predicted right up to each step [T, E]. The sum is the roll-out length."""
    return jnp.cumsum(~right.all(axis=-1), axis=0) == 0


def pull_by_rank(game: GridGame, states: Field, following: Field, norms: Array) -> Array:
    """[E, V - 1]: how many cells closer an agent's move takes it to each node, by falling edge norm."""

    def gains(state: Field, after: Field) -> Array:
        def distances(cells: Array) -> Array:
            return length(jnp.concatenate([state.agents - cells[:, None], game.ways(state, cells)], axis=1))

        return distances(state.agents) - distances(after.agents)

    order = jnp.argsort(jnp.where(np.eye(norms.shape[-2], norms.shape[-1]), jnp.inf, -norms), axis=-1)[
        ..., :-1
    ]
    return jnp.take_along_axis(jax.vmap(jax.vmap(gains))(states, following), order, axis=-1).mean(axis=(0, 2))


def around(events: Array, values: Array) -> Array:
    """The mean of `values` at each of OFFSETS steps from `events`. Both broadcast to [T, ...]."""
    events, values = jnp.broadcast_arrays(events, values)
    apart = np.arange(len(events)) - np.arange(len(events))[:, None] == OFFSETS[:, None, None]
    totals = jnp.einsum("ots,t...,s...->o", 1.0 * apart, 1.0 * events, values, precision="highest")
    return totals / jnp.einsum("ots,t...->o", 1.0 * apart, 1.0 * events).clip(1)


def event_tables(
    game: GridGame, states: Field, following: Field, values: dict[str, Array]
) -> dict[str, Array]:
    """Edge `norms` or the teammates' `worth`, around the steps at which a prize is taken or reappears."""
    prized, agents = game.per_object("prized"), game.agents
    if not prized.any():
        return {}
    taken = (states.available & ~following.available)[:, :, None, prized]
    returned = (~states.available & following.available)[:, :, None, prized]
    if "worth" in values:
        return {"worth_around_capture": around(taken, values["worth"][..., None])}
    from_prizes = values["norms"][..., agents:][..., prized]
    from_mates = values["norms"][..., :agents].sum(axis=-1, keepdims=True) / (agents - 1)
    return {
        "prize_norm_around_capture": around(taken, from_prizes),
        "teammate_norm_around_capture": around(taken, from_mates),
        "prize_norm_around_regrowth": around(returned, from_prizes),
    }


def diagrams(tables: dict[str, np.ndarray]) -> list[Diagram]:
    def lines(names: dict[str, str], xs: Any = None, **labels: str) -> list[Diagram]:
        shown = {
            label: tables[name] for name, label in names.items() if name in tables and tables[name].any()
        }

        def draw(ax: Any) -> None:
            for label, ys in shown.items():
                ax.plot(np.arange(1, len(ys) + 1) if xs is None else xs, ys, "o-", markersize=3, label=label)
            ax.axhline(0, color="grey", lw=0.5)
            ax.locator_params(axis="x", integer=True)
            ax.set(**labels)
            if len(names) > 1:
                ax.legend(frameon=False)

        return [draw] * bool(shown)

    norms = {
        "prize_norm_around_capture": "prize, when taken",
        "teammate_norm_around_capture": "teammate, at a capture",
        "prize_norm_around_regrowth": "prize, when it returns",
    }
    returns = {"return_with_teammates": "with", "return_without_teammates": "without", "true_return": "true"}
    return [
        *lines({"still_perfect": ""}, title="perfect roll-outs", xlabel="steps", ylabel="share of episodes"),
        *lines(
            {"pull_by_rank": ""},
            title="movement towards senders",
            xlabel="rank of edge norm",
            ylabel="cells a step",
        ),
        *lines(
            norms, OFFSETS, title="edge norms around events", xlabel="steps from the event", ylabel="norm"
        ),
        *lines(returns, title="return to come, by teammates' edges", xlabel="step"),
        *lines(
            {"worth_around_capture": ""}, OFFSETS, title="with less without", xlabel="steps from a capture"
        ),
    ]
