"""Backward induction and occupancy on the host, in 64 bits, for a planner who picks the actions."""

import dataclasses
import functools

import jax
import numpy as np
from scipy import sparse

from jaxmsg.exact.tables import tabulate
from jaxmsg.games.signaling import FiniteGame

# Values closer than this share of the rewards' spread are a tie: games compute in 32 bits.
_TIE = 1e-6


@dataclasses.dataclass(frozen=True)
class Process:
    """Arrays are [A, S]: NumPy reduces over a short first axis far faster than over a short last one."""

    prior: np.ndarray  # [S]
    observations: np.ndarray  # [S]
    sender: np.ndarray
    receiver: np.ndarray
    moves: sparse.csr_array  # [A * S, S]
    horizon: int

    @classmethod
    def of(cls, game: FiniteGame) -> "Process":
        tables = jax.device_get(jax.jit(tabulate)(game))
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
        prior = tables.prior / tables.prior.sum(dtype=float)
        return cls(prior, tables.observations, sender, receiver, moves, game.layout.horizon)

    @property
    def work(self) -> int:
        """The cost of one backward and forward pass, counted in transition entries."""
        return self.horizon * (self.moves.nnz + 8 * self.sender.size + 10_000) + self.sender.size * len(
            self.sender
        )

    @functools.cached_property
    def _arrivals(self) -> sparse.csr_array:
        return self.moves.T.tocsr()

    def plan(self, rewards: np.ndarray, temperature: float = 0.0) -> tuple[float, np.ndarray]:
        """The best return under `rewards`, and a policy [T, A, S] that earns it, with ties split evenly.

        A reward of -inf forbids its action. A temperature adds an entropy bonus to the return.
        """
        policy = np.empty((self.horizon, *rewards.shape))
        values = np.zeros(len(self.prior))
        tie = _TIE * np.ptp(rewards[np.isfinite(rewards)])
        for weights in policy[::-1]:
            worth = rewards + (self.moves @ values).reshape(rewards.shape)
            values = worth.max(axis=0)
            worth -= values
            weights[:] = np.exp(np.maximum(worth / temperature, -60)) if temperature else worth >= -tie
            total = weights.sum(axis=0)
            weights /= total
            values += temperature * np.log(total)
        return float(self.prior @ values), policy

    def occupancy(self, policy: np.ndarray) -> np.ndarray:
        """The probability [T, A, S] of each action and state at each step, under `policy` ([T,] A, S)."""
        joint = np.array(np.broadcast_to(policy, (self.horizon, *self.sender.shape)))
        present = self.prior
        for step in joint:
            step *= present
            present = self._arrivals @ step.ravel()
        return joint

    def returns(self, policy: np.ndarray) -> tuple[float, float]:
        """The sender's and the receiver's return."""
        total = self.occupancy(policy).sum(axis=0)
        return float(np.sum(total * self.sender)), float(np.sum(total * self.receiver))

    def random_policy(self) -> np.ndarray:
        return np.full(self.sender.shape, 1 / len(self.sender))

    def myopic_policy(self) -> np.ndarray:
        """The fully informed receiver's best immediate action, with ties split evenly."""
        best = self.receiver >= self.receiver.max(axis=0) - _TIE * np.ptp(self.receiver)
        return best / best.sum(axis=0)

    def pareto_frontier(self, most_points: int = 33) -> np.ndarray:
        """Efficient (sender, receiver) returns [N, 2], by rising sender return. Obedience is not asked.

        Each point is exact. Between two, the planner is asked for the best return along their
        normal, widest gap first, until the frontier is complete or has `most_points`.
        """
        spreads = np.array([np.ptp(self.sender) or 1.0, np.ptp(self.receiver) or 1.0])

        def best(weights: np.ndarray) -> tuple[float, float]:
            sender, receiver = weights / spreads
            return self.returns(self.plan(sender * self.sender + receiver * self.receiver)[1])

        # A slight weight on the other agent breaks ties in its favour.
        ends = best(np.array([1e-4, 1])), best(np.array([1, 1e-4]))
        points, gaps = set(ends), [ends]
        while gaps and len(points) < most_points:
            left, right = gap = max(gaps, key=lambda gap: np.hypot(*np.subtract(*gap) / spreads))
            gaps.remove(gap)
            normal = np.abs(np.subtract(left, right) / spreads)[::-1]
            middle = best(normal)
            if normal @ (np.subtract(middle, left) / spreads) > 1e-5 * self.horizon * normal.sum():
                points.add(middle)
                gaps += [(left, middle), (middle, right)]
        return np.array(sorted(points))
