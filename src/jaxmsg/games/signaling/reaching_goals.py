"""The receiver steers a ship on a grid where each agent has a goal that only the sender sees."""

import math
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.core.settings import setting
from jaxmsg.games.signaling.interface import MOST_SIGNALS, FiniteGame, Layout, Names, Transitions

_CODES_SEEN = {"nothing": 0, "position": 1, "position+goal": 2}


class ReachingGoals(FiniteGame):
    """A state is the row-major cells of the ships, the sender's goal and the receivers' goals.

    Its states are listed only for one receiver.
    """

    size: int = setting(3, "cells along each side of the grid", ge=2, le=15)
    goal_reward: float = setting(20.0, "reward when the ship lands on an agent's goal")
    distance_penalty: float = setting(5.0, "cost of a step off the goal, times distance / grid diagonal")
    receiver_sees: Literal["nothing", "position", "position+goal"] = setting(
        "position", "what the receiver sees besides the signal"
    )
    signals: int | None = setting(
        None,
        "number of signals; auto: one per cell, or if public, one per joint action if that is more",
        ge=2,
    )
    horizon: int = setting(50, "steps in an episode", ge=1, le=10_000)
    wrap: bool = setting(False, "a move into a wall comes out on the other side")
    aligned: bool = setting(False, "the sender and all receivers share one goal")
    receivers: int = setting(1, "receivers, each with a ship, a goal and a learner of its own", ge=1, le=16)
    public: bool = setting(False, "several receivers all hear one signal, and not one each")
    sender_sees: Literal["everything", "own-goal", "receiver-goal"] = setting(
        "everything", "which goals the sender sees; it always sees the ships and what receivers see"
    )

    @property
    def cells(self) -> int:
        return self.size**2

    @property
    def layout(self) -> Layout:
        ships, view = range(self.receivers), self._view_codes
        wanted = [(ship, goal) for ship in ships for goal in (self.receivers, self.receivers + 1 + ship)]
        joint_actions = 4**self.receivers if self.public else 4
        return Layout(
            actions=4,
            signals=self.signals or max(self.cells, joint_actions * (joint_actions <= MOST_SIGNALS)),
            state_sizes=(self.cells,) * (2 * self.receivers + 1),
            observation_sizes=(self.cells,) * _CODES_SEEN[self.receiver_sees],
            horizon=self.horizon,
            grid=(self.size, self.size),
            links=tuple((ship, view.index(goal)) for ship, goal in wanted if goal in view),
            view_sizes=(self.cells,) * len(view) if len(view) <= 2 * self.receivers else None,
            receivers=self.receivers,
            public=self.public,
        )

    @property
    def names(self) -> Names:
        tags = [f" {index}" for index in range(self.receivers)] if self.receivers > 1 else [""]
        codes = (*(f"ship{tag}" for tag in tags), "sender's goal", *(f"receiver{tag}'s goal" for tag in tags))
        return Names(actions=("up", "down", "left", "right"), codes=codes)

    def reset(self, key: Array) -> Array:
        ship_key, goal_key = jax.random.split(key)
        ships = list(jax.random.randint(ship_key, (self.receivers,), 0, self.cells))
        avoided = [ships[0]] * (self.receivers + 1) if self.aligned else [ships[0], *ships]
        return jnp.stack([*ships, *self._fresh_goals(self.chance(goal_key, ()), avoided)])

    def chance(self, key: Array, shape: tuple[int, ...]) -> Array:
        # One random 32-bit integer places two goals. The modulo bias is under 2e-5 on the largest grid.
        words = jax.random.bits(key, (*shape, self.receivers), jnp.uint32)
        return (words % self._placements).astype(jnp.int32)

    def move(self, chance: Array, state: Array, action: Array) -> Array:
        ships, goals = self._sail(state, action), list(state[self.receivers :])
        reached = [jnp.any(jnp.stack(ships) == goals[0])]
        for ship, goal in zip(ships, goals[1:], strict=True):
            reached.append(reached[0] if self.aligned else ship == goal)
        return jnp.stack([*ships, *map(jnp.where, reached, self._fresh_goals(chance, goals), goals)])

    def rewards(self, state: Array, action: Array) -> tuple[Array, Array]:
        ships, goals = jnp.stack(self._sail(state, action)), state[self.receivers :]
        rows, columns = np.divmod(np.arange(self.cells), self.size)
        apart = np.hypot(rows[:, None] - rows, columns[:, None] - columns) / (self.size - 1) / math.sqrt(2)
        to_senders, to_own = (jnp.asarray(apart, jnp.float32)[ships, goal] for goal in (goals[0], goals[1:]))
        sender = jnp.where(
            to_senders.min() == 0, self.goal_reward, -self.distance_penalty * to_senders.mean()
        )
        receivers = jnp.where(to_own == 0, self.goal_reward, -self.distance_penalty * to_own)
        return sender, receivers.reshape(jnp.shape(action))

    def observe(self, state: Array) -> Array:
        codes = np.arange(self.receivers)[:, None] + [0, self.receivers + 1]
        seen = codes[:, : _CODES_SEEN[self.receiver_sees]]
        return state[seen if self.receivers > 1 else seen[0]]

    def sender_view(self, state: Array) -> Array:
        return state if self.sender_sees == "everything" else state[np.array(self._view_codes)]

    def draw(self, state: np.ndarray, axes: Any) -> None:
        edges = np.arange(self.size + 1) - 0.5
        axes.set(xticks=edges, yticks=edges, xlim=edges[[0, -1]], ylim=edges[[-1, 0]], aspect="equal")
        axes.tick_params(length=0, labelleft=False, labelbottom=False)
        axes.grid()
        axes.spines[:].set_visible(True)
        # The goals differ in size, so that both show when they share a cell.
        kinds = (
            ("receiver's goal", state[self.receivers + 1 :], "s", "tab:green", 135),
            ("sender's goal", state[self.receivers :][:1], "o", "tab:red", 110),
            ("ship", state[: self.receivers], "^", "black", 70),
        )
        for label, cells, marker, colour, size in kinds:
            rows, columns = np.divmod(cells, self.size)
            axes.plot(columns, rows, marker, color=colour, markersize=size / self.size, label=label)
            for index, (row, column) in enumerate(zip(rows, columns, strict=True) if len(cells) > 1 else ()):
                shift = (0, 0.08) if label == "ship" else (0.08 * index - 0.18, -0.14)
                axes.text(column + shift[0], row + shift[1], index, color="white", ha="center", va="center")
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

    @property
    def _view_codes(self) -> list[int]:
        own = self.sender_sees != "receiver-goal"
        theirs = self.sender_sees != "own-goal" or self.receiver_sees == "position+goal"
        shown = [True] * self.receivers + [own] + [theirs] * self.receivers
        return [code for code, seen in enumerate(shown) if seen]

    def _ranks(self, placement: Any) -> tuple[Any, Any]:
        """The indices of the sender's goal and a receiver's goal, among the cells allowed for each."""
        return (placement, placement) if self.aligned else divmod(placement, self.cells - 1)

    def _place_goals(self, ship: Any, placement: Any) -> list[Any]:
        return [rank + (rank >= ship) for rank in self._ranks(placement)]

    def _fresh_goals(self, chance: Array, avoided: list[Array]) -> list[Array]:
        words = [chance[0 if self.aligned else index] for index in range(self.receivers)]
        ranks = [self._ranks(words[0])[0], *(self._ranks(word)[1] for word in words)]
        return [rank + (rank >= cell) for rank, cell in zip(ranks, avoided, strict=True)]

    @property
    def _destinations(self) -> np.ndarray:
        rows, columns = np.divmod(np.arange(self.cells)[:, None], self.size)
        moved = (rows + np.array([-1, 1, 0, 0]), columns + np.array([0, 0, -1, 1]))
        return np.ravel_multi_index(moved, (self.size, self.size), "wrap" if self.wrap else "clip")

    def _sail(self, state: Array, action: Array) -> list[Array]:
        destinations = jnp.asarray(self._destinations, jnp.int32)
        return [destinations[state[ship], heading] for ship, heading in enumerate(jnp.reshape(action, -1))]
