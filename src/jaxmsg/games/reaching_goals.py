"""The receiver steers a ship on a grid where each agent has a goal that only the sender sees."""

import math
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.games.signaling import FiniteGame, Layout, Names, Transitions
from jaxmsg.settings import setting

_SEEN = {"nothing": [], "position": [0], "position+goal": [0, 2]}


class ReachingGoals(FiniteGame):
    """A state is the row-major cells of the ship, the sender's goal and the receiver's goal."""

    size: int = setting(3, "cells along each side of the grid", ge=2, le=15)
    goal_reward: float = setting(20.0, "reward when the ship lands on an agent's goal")
    distance_penalty: float = setting(5.0, "otherwise, the cost of a goal in the opposite corner")
    receiver_sees: Literal["nothing", "position", "position+goal"] = setting(
        "position", "what the receiver sees besides the signal"
    )
    signals: int | None = setting(None, "number of signals; auto: one for each cell", ge=2)
    horizon: int = setting(50, "steps in an episode", ge=1, le=10_000)
    wrap: bool = setting(False, "a move into a wall comes out on the other side")
    aligned: bool = setting(False, "the two goals are one")

    @property
    def cells(self) -> int:
        return self.size**2

    @property
    def layout(self) -> Layout:
        return Layout(
            actions=4,
            signals=self.signals or self.cells,
            state_sizes=(self.cells,) * 3,
            observation_sizes=(self.cells,) * len(_SEEN[self.receiver_sees]),
            horizon=self.horizon,
            grid=(self.size, self.size),
        )

    @property
    def names(self) -> Names:
        return Names(
            actions=("up", "down", "left", "right"), codes=("ship", "sender's goal", "receiver's goal")
        )

    def reset(self, key: Array) -> Array:
        ship_key, goal_key = jax.random.split(key)
        ship = jax.random.randint(ship_key, (), 0, self.cells)
        return jnp.stack([ship, *self._place_goals(ship, self.chance(goal_key, ()))])

    def chance(self, key: Array, shape: tuple[int, ...]) -> Array:
        # One word places both goals; the remainder's bias is under 2e-5 on the largest grid.
        return (jax.random.bits(key, shape, jnp.uint32) % self._placements).astype(jnp.int32)

    def move(self, chance: Array, state: Array, action: Array) -> Array:
        ship = self._sail(state[0], action)
        fresh = self._place_goals(ship, chance)
        goals = [jnp.where(state[1 + agent] == ship, fresh[agent], state[1 + agent]) for agent in (0, 1)]
        return jnp.stack([ship, *goals])

    def rewards(self, state: Array, action: Array) -> tuple[Array, Array]:
        ship = self._sail(state[0], action)
        rows, columns = np.divmod(np.arange(self.cells), self.size)
        distance = np.hypot(rows[:, None] - rows, columns[:, None] - columns) / (self.size - 1) / math.sqrt(2)
        reward = jnp.where(distance == 0, self.goal_reward, -self.distance_penalty * distance.astype("f4"))
        return reward[ship, state[1]], reward[ship, state[2]]

    def observe(self, state: Array) -> Array:
        return state[np.array(_SEEN[self.receiver_sees], np.int32)]

    def draw(self, state: np.ndarray, axes: Any) -> None:
        edges = np.arange(self.size + 1) - 0.5
        axes.set(xticks=edges, yticks=edges, xlim=edges[[0, -1]], ylim=edges[[-1, 0]], aspect="equal")
        axes.tick_params(length=0, labelleft=False, labelbottom=False)
        axes.grid()
        # The goals differ in size, so that both show when they share a cell.
        styles = (("^", "black", 100), ("o", "tab:red", 85), ("s", "tab:green", 135))
        for code in (2, 1, 0):
            (row, column), (marker, colour, size) = divmod(state[code], self.size), styles[code]
            axes.plot(
                column, row, marker, color=colour, markersize=size / self.size, label=self.names.codes[code]
            )
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 3, "columnspacing": 0.6}
        axes.legend(markerscale=self.size / 12, frameon=False, handletextpad=0.1, **place)

    @property
    def state_count(self) -> int:
        return self.cells * self._placements

    def index(self, state: Any) -> Any:
        ship = state[0]
        sender, receiver = (state[agent] - (state[agent] > ship) for agent in (1, 2))
        return ship * self._placements + (sender if self.aligned else sender * (self.cells - 1) + receiver)

    def state_at(self, index: Array) -> Array:
        ship = index // self._placements
        return jnp.stack([ship, *self._place_goals(ship, index % self._placements)])

    def prior(self) -> np.ndarray:
        return np.full(self.state_count, 1 / self.state_count)

    def transitions(self) -> Transitions:
        state, action = np.divmod(np.arange(self.state_count * 4), 4)
        ship, placement = np.divmod(state, self._placements)
        goals = np.stack(self._place_goals(ship, placement))
        ship = self._destinations[ship, action]
        others = self.cells - 1
        for moving in [[0, 1]] if self.aligned else [[0], [1]]:
            # Each entry whose goal is reached splits into one for every cell where it may reappear.
            reached = goals[moving[0]] == ship
            copies = np.where(reached, others, 1)
            source = np.repeat(np.arange(len(ship)), copies)
            rank = np.arange(len(source)) - (np.cumsum(copies) - copies)[source]
            state, action, ship, goals = state[source], action[source], ship[source], goals[:, source]
            goals[moving] = np.where(reached[source], rank + (rank >= ship), goals[moving])
        choice = state * 4 + action
        return Transitions(state, action, self.index([ship, *goals]), 1 / np.bincount(choice)[choice])

    @property
    def _placements(self) -> int:
        return (self.cells - 1) ** (1 if self.aligned else 2)

    def _place_goals(self, ship: Any, placement: Any) -> list[Any]:
        ranks = (placement, placement) if self.aligned else divmod(placement, self.cells - 1)
        return [rank + (rank >= ship) for rank in ranks]

    @property
    def _destinations(self) -> np.ndarray:
        rows, columns = np.divmod(np.arange(self.cells)[:, None], self.size)
        moved = (rows + np.array([-1, 1, 0, 0]), columns + np.array([0, 0, -1, 1]))
        return np.ravel_multi_index(moved, (self.size, self.size), "wrap" if self.wrap else "clip")

    def _sail(self, ship: Array, action: Array) -> Array:
        return jnp.asarray(self._destinations, jnp.int32)[ship, action]
