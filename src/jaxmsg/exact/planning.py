"""Backward induction and occupancy on the host, in 64 bits, for a planner who picks the actions.

Every tolerance is relative to the numbers compared, so a huge payoff elsewhere cannot hide a difference.
"""

import dataclasses
import functools
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from jaxmsg.exact.tables import host_tables
from jaxmsg.games.signaling.interface import FiniteGame

EPSILON = float(np.finfo(float).eps)
# exp(x) is slow where it underflows, so soft policies cut it off here.
_LEAST_EXPONENT = -60.0


@dataclasses.dataclass(frozen=True)
class Process:
    """Arrays are [A, S]: NumPy reduces over a short first axis far faster than over a short last one."""

    prior: np.ndarray  # [S]
    observations: np.ndarray  # [S]
    sender: np.ndarray
    receiver: np.ndarray
    moves: sparse.csr_array  # [A * S, S]
    horizon: int
    resolution: float  # the relative rounding of the game's own numbers

    @classmethod
    def of(cls, game: FiniteGame) -> "Process":
        tables = host_tables(game)
        states, actions = tables.sender_rewards.shape
        entries = tables.moves
        position = (entries.action * states + entries.state, entries.next_state)
        moves = sparse.csr_array((entries.probability, position), (actions * states, states), dtype=float)
        moves.eliminate_zeros()
        sender, receiver = (
            np.array(rewards.T, float, order="C")
            for rewards in (tables.sender_rewards, tables.receiver_rewards)
        )
        # Rounding to 32 bits leaves sums a little off 1, which a large payoff offset would magnify.
        totals = moves.sum(axis=1)
        moves.data /= np.repeat(totals, np.diff(moves.indptr))
        prior, observations = np.asarray(tables.prior, float), np.asarray(tables.observations)
        resolution = float(np.finfo(tables.receiver_rewards.dtype).eps)
        return cls(
            prior / prior.sum(), observations, sender, receiver, moves, game.layout.horizon, resolution
        )

    @property
    def precision(self) -> float:
        """A sum that is under this share of its terms' sizes counts as 0."""
        return max(8 * self.resolution, 1e-9)

    @property
    def work(self) -> int:
        """The cost of one backward and forward pass, counted in transition entries."""
        return self.horizon * (self.moves.nnz + 8 * self.sender.size + 10_000) + self.sender.size * len(
            self.sender
        )

    @functools.cached_property
    def arrivals(self) -> sparse.csr_array:
        return self.moves.T.tocsr()

    @functools.cached_property
    def reach(self) -> np.ndarray:
        """A ceiling [T, S] on each state's probability at each step. It is 0 only where no play leads."""
        reach = np.tile(self.prior, (self.horizon, 1))
        for step in range(1, self.horizon):
            reach[step] = np.minimum(self.arrivals @ np.tile(reach[step - 1], len(self.sender)), 1)
        return reach

    @functools.cached_property
    def gains(self) -> np.ndarray:
        """What the receiver gains [A, A, S] by the first action over the second; 0 if that is rounding."""
        gains, rounding = self.receiver[:, None] - self.receiver, self.resolution * np.abs(self.receiver)
        gains[np.abs(gains) <= rounding[:, None] + rounding] = 0
        return gains

    def centred(self, rewards: np.ndarray) -> np.ndarray:
        """Rewards that rank policies the same way, without what a one-step game's state pays regardless."""
        if self.horizon > 1:
            return rewards
        # Taking away the entry nearest 0 costs no other entry a digit.
        return rewards - np.take_along_axis(rewards, np.abs(rewards).argmin(axis=0)[None], axis=0)

    def values(self, rewards: np.ndarray) -> np.ndarray:
        """The best return [T, S] from each step and state. A reward of -inf forbids its action."""
        values = np.zeros((self.horizon + 1, len(self.prior)))
        for step in reversed(range(self.horizon)):
            values[step] = (rewards + (self.moves @ values[step + 1]).reshape(rewards.shape)).max(axis=0)
        return values[:-1]

    def plan(self, rewards: np.ndarray) -> np.ndarray:
        """A policy [T, A, S] that is best for `rewards` ([T,] A, S), with ties split evenly."""
        policy = np.empty((self.horizon, *self.sender.shape))
        for weights, best in zip(policy[::-1], self.best_actions(rewards), strict=True):
            np.divide(best, best.sum(axis=0, dtype=np.int16), out=weights)
        return policy

    def best_actions(self, rewards: np.ndarray) -> Iterator[np.ndarray]:
        """The best actions [A, S] at each step, from the last to the first."""
        shape = (self.horizon, *self.sender.shape)
        rounding = 2 * self.resolution * np.abs(rewards, where=rewards > -np.inf, out=np.zeros_like(rewards))
        values = np.zeros(len(self.prior))
        for reward, tie in zip(*(np.broadcast_to(x, shape)[::-1] for x in (rewards, rounding)), strict=True):
            worth = (self.moves @ values).reshape(reward.shape)
            worth += reward
            values = worth.max(axis=0)
            worth += tie
            yield worth >= values - min(self.horizon - 1, 32) * EPSILON * np.abs(values)

    def soft_plan(self, rewards: np.ndarray, temperature: float) -> tuple[float, np.ndarray]:
        """The best return with an entropy bonus, and the policy [T, A, S] that earns it."""
        policy = np.empty((self.horizon, *rewards.shape))
        values = np.zeros(len(self.prior))
        for weights in policy[::-1]:
            worth = rewards + (self.moves @ values).reshape(rewards.shape)
            values = worth.max(axis=0)
            worth -= values
            worth /= temperature
            np.exp(np.maximum(worth, _LEAST_EXPONENT), out=weights)
            weights *= worth > _LEAST_EXPONENT
            total = weights.sum(axis=0)
            weights /= total
            values += temperature * np.log(total)
        return float(self.prior @ values), policy

    def _steps(self, policy: np.ndarray) -> Iterator[np.ndarray]:
        present = self.prior
        for weights in np.broadcast_to(policy, (self.horizon, *self.sender.shape)):
            yield (joint := weights * present)
            present = self.arrivals @ joint.ravel()

    def occupancy(self, policy: np.ndarray) -> np.ndarray:
        """The probability [T, A, S] of each action and state at each step, under `policy` ([T,] A, S)."""
        return np.array(list(self._steps(policy)))

    def visits(self, policy: np.ndarray) -> np.ndarray:
        """The occupancy [A, S] summed over the steps."""
        return functools.reduce(np.ndarray.__iadd__, self._steps(policy))

    def returns(self, policy: np.ndarray) -> tuple[float, float]:
        """The sender's and the receiver's return."""
        visits = self.visits(policy)
        return self.total(visits, self.sender), self.total(visits, self.receiver)

    def total(self, visits: np.ndarray, rewards: np.ndarray) -> float:
        """The return, or 0 if it is only the rounding of terms that cancel."""
        terms = visits * rewards
        total = float(terms.sum())
        return total if abs(total) > self.rounding(terms) else 0.0

    def rounding(self, terms: np.ndarray) -> float:
        """How far off the sum of `terms` may be."""
        return max(self.resolution, 16 * EPSILON) * float(np.abs(terms).sum())

    def random_policy(self) -> np.ndarray:
        return np.full(self.sender.shape, 1 / len(self.sender))

    def myopic_policy(self) -> np.ndarray:
        """The fully informed receiver's best immediate action, with ties split evenly."""
        best = self.gains.min(axis=1) >= 0
        return best / best.sum(axis=0)
