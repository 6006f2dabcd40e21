"""Optimal persuasion of a myopic receiver, as a linear program over occupancy measures.

    maximise  sum x(t, s, a) R_sender(s, a)
    such that sum_{t, s: observation(s) = o} x(t, s, a) (R_receiver(s, a) - R_receiver(s, a') - margin)
              >= threshold * horizon

for every o, a and a' != a. The sender may use the time step; the receiver does not see it.

Nothing that a solver says is trusted. Its scheme is played forward and tested against each constraint.
Its multipliers, whatever they are, give an upper bound by backward induction on the Lagrangian.
"""

import numpy as np
from scipy import sparse

from jaxmsg.exact.planning import EPSILON, Process

_MOST_REPAIRS = 4


class Program:
    """The constraints, and the best verified scheme and bound so far.

    `value` and `bound` are returns under `rewards`, the sender's centred ones. `occupancy` [T, A, S]
    is None until an obedient scheme is known, which without a threshold or margin is from the start.
    """

    def __init__(self, process: Process, threshold: float = 0.0, margin: float = 0.0) -> None:
        self.process, self.floor = process, threshold * process.horizon
        actions, states = process.sender.shape
        action, other, state = np.ogrid[:actions, :actions, :states]
        asked = (action != other) & process.reach.any(axis=0)
        gains = np.where(asked, process.gains - margin, 0)
        observation = np.unique(process.observations, return_inverse=True)[1]
        constraint = (observation * actions + action) * actions + other
        count = (observation.max() + 1) * actions**2
        wins, losses = gains > 0, gains < 0
        # Where obeying never wins, the constraint just forbids the states where it loses. That can leave
        # another constraint with no state to win in.
        self.forbidden = np.zeros((actions, states), bool)
        while True:
            can_win, can_lose = (np.bincount(constraint[x], minlength=count) > 0 for x in (wins, losses))
            hopeless = asked & ~can_win[constraint]
            if not (lost := np.any(hopeless & losses, axis=1)).any():
                break
            self.forbidden |= lost
            wins, losses = wins & ~lost[:, None], losses & ~lost[:, None]
        self.infeasible = bool(self.forbidden.all(axis=0).any() or (threshold and hopeless.any()))
        needed = can_win & (can_lose | bool(threshold))
        kept = needed[constraint] & (wins | losses)
        cells = np.broadcast_to(action * states + state, gains.shape)[kept]
        rows = (np.cumsum(needed) - 1)[constraint[kept]]
        self.constraints = sparse.csr_array((gains[kept], (rows, cells)), (needed.sum(), actions * states))
        self._sizes = abs(self.constraints)
        # The observation [rows] and the two actions of each constraint, and the observation [S] of each state.
        self.labels = np.unravel_index(np.flatnonzero(needed), (count // actions**2, actions, actions))
        self.observation = observation

        self.occupancy: np.ndarray | None = None
        self.value, self.bound = -np.inf, np.inf
        if self.infeasible:
            return
        self.rewards = np.where(self.forbidden, 0, process.centred(self.allowed(process.sender)))
        self.honest = process.myopic_policy()
        self._honest_value = self.worth(process.visits(self.honest))
        self.tighten(np.zeros(needed.sum()))
        self._unconstrained = self.bound
        self.offer(self.honest)

    def allowed(self, rewards: np.ndarray) -> np.ndarray:
        return np.where(self.forbidden, -np.inf, rewards)

    def lagrangian(self, multipliers: np.ndarray) -> np.ndarray:
        """The rewards [A, S] of a sender that is paid for each constraint's slack."""
        return self.allowed(self.rewards + (multipliers @ self.constraints).reshape(self.rewards.shape))

    def worth(self, visits: np.ndarray) -> float:
        return float(np.sum(visits * self.rewards))

    def ceilings(self) -> np.ndarray:
        """What each variable [T, A, S] cannot exceed, which is the natural unit for it."""
        reach, entries = self.process.reach, self.constraints.tocoo()
        budgets = self.constraints.maximum(0) @ np.tile(reach.sum(axis=0), len(self.rewards))
        losing = entries.data < 0
        most = np.where(self.forbidden, 0.0, 1.0).ravel()
        np.minimum.at(most, entries.col[losing], budgets[entries.row[losing]] / -entries.data[losing])
        return np.minimum(reach[:, None], most.reshape(self.rewards.shape))

    def tighten(self, multipliers: np.ndarray) -> None:
        """Lower the bound to what these multipliers prove."""
        rounding = EPSILON * (multipliers @ self._sizes).reshape(self.rewards.shape)
        best = self.process.prior @ self.process.values(self.lagrangian(multipliers) + rounding)[0]
        self.bound = min(self.bound, float(best - self.floor * multipliers.sum()))

    def offer(self, weights: np.ndarray) -> None:
        """Keep the scheme that recommends in proportion to `weights` ([T,] A, S), if obedient and better.

        Solvers leave traces of recommendations that would not be obeyed. Honest ones take their place.
        """
        policy = self.policy(weights)
        for _ in range(_MOST_REPAIRS):
            occupancy = self.process.occupancy(policy)
            visits = occupancy.sum(axis=0)
            slack = self.constraints @ visits.ravel() - self.floor
            broken = ~(slack >= -self.process.precision * (self._sizes @ visits.ravel()))
            disobeyed = np.zeros((self.observation.max() + 1, len(visits)), bool)
            disobeyed[self.labels[0][broken], self.labels[1][broken]] = True
            withdrawn = disobeyed[self.observation].T | (self.forbidden & (visits > 0))
            if not withdrawn.any():
                if (value := self.worth(visits)) > self.value:
                    self.value, self.occupancy = value, occupancy
                return
            lost = np.sum(policy * withdrawn, axis=-2, keepdims=True)
            policy = policy * ~withdrawn + lost * self.honest

    def policy(self, weights: np.ndarray) -> np.ndarray:
        """`weights` as probabilities of actions; honest in a state that has none."""
        totals = weights.sum(axis=-2, keepdims=True)
        return np.where(totals > 0, weights / np.where(totals > 0, totals, 1), self.honest)

    def stakes(self, value: float) -> float:
        """What persuasion gains over honesty, kept within sight of what obedience costs the sender.

        Either alone can be huge because of a payoff that the optimum never meets.
        """
        cost = max(self._unconstrained - value, 0)
        return float(np.clip(abs(self.bound - self._honest_value), 1e-3 * cost, 10 * cost))

    def closed(self, tolerance: float, value: float | None = None) -> bool:
        """Whether the gap from `value`, by default the verified one, is under `tolerance` of the stakes."""
        if (value := self.value if value is None else value) == -np.inf:
            return False
        size = abs(value) if self.occupancy is None else np.sum(self.occupancy * np.abs(self.rewards))
        rounding = 4 * EPSILON * (self.process.horizon + 8) * size
        return bool(self.bound - value <= tolerance * self.stakes(value) + rounding)
