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

_MOST_REPAIRS = 12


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
        self._wins, self._losses = self.constraints.maximum(0), (-self.constraints).maximum(0)
        # Each constraint's observation and two actions, and each state's observation.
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
        """What each variable [T, A, S] cannot exceed at the optimum, which is the natural unit for it."""
        process, losing, rewards = self.process, self._losses.tocoo(), self.allowed(self.rewards)
        ceilings = process.reach[:, None] * ~self.forbidden
        # The optimum costs the sender no more than the best scheme so far does.
        if 0 < (cost := self._unconstrained - self.value) < np.inf:
            values = process.values(rewards)
            onward = (process.moves @ np.vstack([values[1:], 0 * values[0]]).T).T.reshape(ceilings.shape)
            ceilings = np.minimum(ceilings, cost / np.maximum(values[:, None] - rewards - onward, cost))
        # And no variable can lose more in a constraint than all the others can win.
        budgets, most = self._wins @ ceilings.sum(axis=0).ravel(), np.ones(rewards.size)
        np.minimum.at(most, losing.col, budgets[losing.row] / losing.data)
        return np.minimum(ceilings, most.reshape(rewards.shape))

    def tighten(self, multipliers: np.ndarray) -> None:
        """Lower the bound to what these multipliers prove."""
        rounding = EPSILON * (multipliers @ self._wins + multipliers @ self._losses).reshape(
            self.rewards.shape
        )
        best = self.process.prior @ self.process.values(self.lagrangian(multipliers) + rounding)[0]
        self.bound = min(self.bound, float(best - self.floor * multipliers.sum()))

    def offer(self, weights: np.ndarray) -> None:
        """Keep the scheme that recommends in proportion to `weights` ([T,] A, S), if obedient and better.

        Solvers miss constraints by a little, and leave traces of recommendations that would not be obeyed.
        So a broken constraint gives up just enough of its losing recommendations, for honest ones. If that
        keeps breaking others, the action is not recommended at that observation except honestly.
        """
        policy, losing = self.policy(weights), self._losses.tocoo()
        for attempt in range(_MOST_REPAIRS):
            occupancy = self.process.occupancy(policy)
            visits = occupancy.sum(axis=0)
            won, lost = self._wins @ visits.ravel() - self.floor, self._losses @ visits.ravel()
            broken = ~(won >= (1 - self.process.precision) * lost)
            if not broken.any() and not visits[self.forbidden].any():
                if (value := self.worth(visits)) > self.value:
                    self.value, self.occupancy = value, occupancy
                return
            kept = np.divide(won, lost, out=np.zeros(len(won)), where=broken & (lost > 0)).clip(0)
            cut, withdrawn = broken[losing.row], self.forbidden.astype(float)
            np.maximum.at(withdrawn.ravel(), losing.col[cut], 1 - kept[losing.row[cut]])
            if attempt >= _MOST_REPAIRS - 3:
                disobeyed = np.zeros((self.observation.max() + 1, len(visits)), bool)
                disobeyed[self.labels[0][broken], self.labels[1][broken]] = True
                withdrawn[disobeyed[self.observation].T] = 1
            policy = policy * (1 - withdrawn) + np.sum(policy * withdrawn, -2, keepdims=True) * self.honest

    def policy(self, weights: np.ndarray) -> np.ndarray:
        """`weights` as probabilities of actions; honest in a state that has none."""
        totals = weights.sum(axis=-2, keepdims=True)
        return np.where(totals > 0, weights / np.where(totals > 0, totals, 1), self.honest)

    def stakes(self, value: float) -> float:
        """What persuasion gains over honesty, kept within 0.001 to 10 times what obedience costs the sender.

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
