"""What the grid games share: moves, placement, the view from an agent, the graph view and drawing."""

import abc
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.core.draws import distinct
from jaxmsg.core.errors import InputError
from jaxmsg.core.settings import setting
from jaxmsg.games.team.interface import TeamGame, TeamLayout

MOVES = {"stay": (0, 0), "up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}
FAR = 10_000


class Kind(NamedTuple):
    """Objects of one kind, each covering `side` x `side` cells. Analyses track `prized` captures."""

    number: int
    colour: str
    side: int = 1
    prized: bool = False


class Field(NamedTuple):
    """A grid game's state. Positions are (x, y), and an object's is that of its top left cell.

    `previous` actions are -1 at the start. `secret` is a number that forward models do not see.
    """

    agents: Array
    objects: Array
    available: Array
    previous: Array
    time: Array
    secret: Array


class GridGame(TeamGame):
    """Agents move at once and may share a cell. A subclass gives its `kinds`, largest first, and `settle`."""

    size: int = setting(8, "cells along a side", ge=2, le=64)
    agents: int = setting(2, "number of agents", ge=2, le=8)
    steps: int = setting(10, "steps in an episode", ge=1, le=1000)

    @property
    @abc.abstractmethod
    def kinds(self) -> tuple[Kind, ...]: ...

    @abc.abstractmethod
    def settle(self, key: Array, state: Field) -> tuple[Array, Array]:
        """Which objects [O] are available after the agents have moved, and the rewards [A]."""

    @abc.abstractmethod
    def sights(self, state: Field) -> list[Array]:
        """What the agents see of the objects, each [A, k]."""

    @property
    def layout(self) -> TeamLayout:
        return TeamLayout(self.agents, len(MOVES), self.steps, action_names=tuple(MOVES))

    def per_object(self, name: str) -> np.ndarray:
        """A field of `Kind`, for every object."""
        return np.repeat([getattr(kind, name) for kind in self.kinds], [kind.number for kind in self.kinds])

    @property
    def kind_of(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.kinds)), [kind.number for kind in self.kinds])

    def check(self) -> None:
        super().check()
        sides = self.per_object("side")
        # A large object can rule out (2 side - 1)^2 places for the next one.
        crowded = (self.size - sides[0] + 1) ** 2 <= np.sum((2 * sides[sides > 1][1:] - 1) ** 2)
        if crowded or self.agents + np.sum(sides**2) > self.size**2:
            raise InputError(f"game.size={self.size}: too small to place everything without overlap")

    def reset(self, key: Array) -> Field:
        sides = self.per_object("side")
        luck, large = jax.random.uniform(key, (len(sides) + self.agents + 1,)), sides[sides > 1]
        cells = np.stack(np.divmod(np.arange(self.size**2), self.size), axis=-1)
        free, placed = jnp.ones(len(cells), bool), jnp.zeros((0, 2), int)
        for index, side in enumerate(large):
            apart = cells[:, None] - placed
            clear = ((apart >= large[:index, None]) | (apart <= -side)).any(axis=-1).all(axis=-1)
            corner = _draw_cells(luck[index, None], cells, clear & (cells <= self.size - side).all(axis=-1))
            placed = jnp.vstack([placed, corner])
            free &= ((cells < corner) | (cells >= corner + side)).any(axis=-1)
        placed = jnp.vstack([placed, _draw_cells(luck[len(large) : -1], cells, free)])
        objects, agents = jnp.split(placed, [len(sides)])
        return Field(
            agents,
            objects,
            jnp.ones(len(sides), bool),
            jnp.full(self.agents, -1),
            jnp.zeros((), int),
            luck[-1],
        )

    def step(self, key: Array, state: Field, actions: Array) -> tuple[Field, Array, Array]:
        agents = jnp.clip(state.agents + jnp.array(list(MOVES.values()))[actions], 0, self.size - 1)
        state = state._replace(agents=agents, previous=actions, time=state.time + 1)
        available, rewards = self.settle(key, state)
        return state._replace(available=available), rewards, state.time == self.steps

    def ways(self, state: Field, cells: Array | None = None) -> Array:
        """The offsets [A, O, 2] from each agent, or each of `cells`, to the nearest cell of each object."""
        origins = (state.agents if cells is None else cells)[:, None]
        return (
            jnp.clip(origins, state.objects, state.objects + self.per_object("side")[:, None] - 1) - origins
        )

    def observe(self, state: Field) -> Array:
        others = (np.arange(self.agents)[:, None] + np.arange(1, self.agents)) % self.agents
        mates = self.described(state.agents[others] - state.agents[:, None])
        clock = jnp.full((self.agents, 1), state.time / self.steps)
        return jnp.hstack([clock, mates.reshape(self.agents, -1), *self.sights(state)])

    def described(self, ways: Array) -> Array:
        """Features [..., 5] of offsets [..., 2]: the scaled offset, its signs and its Manhattan length."""
        return jnp.concatenate(
            [2 * ways / self.size, jnp.sign(ways), 2 * length(ways)[..., None] / self.size], axis=-1
        )

    def listed(self, ways: Array, order: Array, shown: Array, count: int) -> Array:
        """[A, count x 6]: a presence flag and offset features of the first `shown` objects by `order`."""
        order = jnp.where(shown, order, FAR) * order.shape[-1] + np.arange(order.shape[-1])
        ranks = jnp.sum(order[..., None] > order[..., None, :], axis=-1)  # XLA's sort is slow on short rows
        picked = (ranks[..., None, :] == np.arange(count)[:, None]) & shown[..., None, :]
        found = jnp.sum(picked[..., None] * ways[:, None], axis=2)
        flags = jnp.broadcast_to(picked.any(axis=-1), found.shape[:2])
        return jnp.concatenate([flags[..., None], self.described(found)], axis=-1).reshape(self.agents, -1)

    def nodes(self, state: Field) -> Array:
        """Position, kind, availability and last action. The state's `secret` is left out."""
        middles = jnp.vstack([state.agents, state.objects + (self.per_object("side")[:, None] - 1) / 2])
        kinds = np.eye(len(self.kinds) + 1)[np.concatenate([np.zeros(self.agents, int), self.kind_of + 1])]
        available = jnp.pad(state.available, (self.agents, 0))[:, None]
        previous = jax.nn.one_hot(
            jnp.pad(state.previous, (0, len(state.objects)), constant_values=-1), len(MOVES)
        )
        return jnp.hstack([2 * middles / (self.size - 1) - 1, kinds, available, previous])

    def draw(self, state: Field, ax: Any) -> None:
        from matplotlib.patches import Rectangle

        lines = np.arange(self.size + 1)
        ax.set(xlim=(0, self.size), ylim=(self.size, 0), aspect="equal")
        ax.set_axis_off()
        ax.vlines(lines, 0, self.size, "lightgrey", lw=0.5)
        ax.hlines(lines, 0, self.size, "lightgrey", lw=0.5)
        for corner, there, side, colour in zip(
            state.objects,
            state.available,
            self.per_object("side"),
            self.per_object("colour"),
            strict=True,
        ):
            ax.add_patch(
                Rectangle(corner + 0.1, side - 0.2, side - 0.2, color=colour, alpha=0.9 if there else 0.12)
            )
        for agent, (x, y) in enumerate(state.agents):
            disc = {"boxstyle": "circle", "facecolor": "white"}
            ax.text(
                x + 0.35 + 0.3 * agent / (self.agents - 1),
                y + 0.5,
                agent,
                ha="center",
                va="center",
                bbox=disc,
            )


def length(ways: Array) -> Array:
    return jnp.abs(ways[..., 0]) + jnp.abs(ways[..., 1])


def head_for(ways: Array, targets: Array) -> Array:
    """Each agent's move [A] towards its object, closing the gap in x first."""
    x, y = ways[np.arange(len(ways)), targets].T
    return jnp.select(
        [x < 0, x > 0, y < 0, y > 0], [list(MOVES).index(name) for name in ("left", "right", "up", "down")]
    )


def _draw_cells(uniform: Array, cells: np.ndarray, allowed: Array) -> Array:
    places = distinct(uniform, allowed.sum())
    return jnp.asarray(cells)[jnp.sum(jnp.cumsum(allowed) <= places[:, None], axis=1)]
