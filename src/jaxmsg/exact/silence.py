"""Play with no information: the receiver answers only its observation, with its best immediate action.

Its belief at an observation is how often each state occurs there. In a sequential game its own actions
change that, so its policy must be a fixed point: a best reply to the beliefs that it brings about. That
may need mixing, and there may be several. Ties, and the choice among fixed points, go the sender's way.
"""

import itertools
import math

import numpy as np
from scipy import sparse

from jaxmsg.exact.planning import Process

_WORK = 3e7  # table entries that one Newton step may visit, over all its starts
_MOST_SUPPORTS = 512
_MOST_DRAWN_STARTS = 64
_NEWTON_STEPS = 16
_NUDGE = 1e-7


def silent_returns(process: Process) -> tuple[float, float] | None:
    """Both returns, or None if the search cannot tell which fixed point is best for the sender."""
    observation = np.unique(process.observations, return_inverse=True)[1]
    states = len(observation)
    pool = sparse.csr_array((np.ones(states), (observation, np.arange(states))))
    repeated = sparse.vstack([process.moves[:states]] * len(process.sender))
    if (process.moves != repeated).nnz:
        policy = _Replies(process, observation, pool).best_fixed_point()
    else:
        policy = _best_reply(process, pool)
    return None if policy is None else process.returns(policy[observation].T)


def _best_reply(process: Process, pool: sparse.csr_array) -> np.ndarray:
    """The policy [O, A], where actions do not move the state."""
    actions, beliefs = len(process.sender), pool * process.visits(process.random_policy()).sum(axis=0)
    gains = process.gains + process.precision * np.abs(process.gains)
    best = (beliefs @ gains.reshape(actions**2, -1).T).reshape(-1, actions, actions).min(axis=-1) >= 0
    worth = beliefs @ process.centred(process.sender).T
    return np.eye(actions)[np.where(best, worth, -np.inf).argmax(axis=-1)]


class _Replies:
    """Batches of policies [N, O, A] in a game whose actions move the state."""

    def __init__(self, process: Process, observation: np.ndarray, pool: sparse.csr_array) -> None:
        self.process, self.observation, self.pool = process, observation, pool
        actions, met = len(process.sender), pool * process.reach.any(axis=0)
        self.losses = -process.gains.min(axis=1)
        # An action is out if another beats it in every state of the observation.
        holds = (met @ (process.gains >= 0).reshape(actions**2, -1).T).reshape(-1, actions, actions) > 0
        self.open = holds.all(axis=-1)
        self.open[~self.open.any(axis=-1), 0] = True
        self.unknown = self.open & (self.open.sum(axis=-1, keepdims=True) > 1)

    def best_fixed_point(self) -> np.ndarray | None:
        """Newton's method starts from every support and from random policies, or not at all.

        A few starts would not do: they can agree on a fixed point that is far from the best.
        """
        process, unknowns = self.process, int(self.unknown.sum())
        work = (unknowns + 1) * process.horizon * (process.moves.nnz + process.sender.size)
        count = math.prod(2 ** int(count) - 1 for count in self.open.sum(axis=-1))
        if count > max(min(_WORK // work, _MOST_SUPPORTS), 1):
            return None
        supports = np.array(list(itertools.product(*map(_subsets, self.open))))
        extra = min(int(_WORK / 8 / work), _MOST_DRAWN_STARTS)
        drawn = np.random.default_rng(0).gamma(0.5, size=(extra, *self.open.shape))
        policies = self._newton(_normalised(np.concatenate([supports, drawn * self.open])))
        settled, returns, noise = self._judge(policies)
        if not settled.any():
            return None
        best = np.where(settled, returns, -np.inf).argmax()
        # A receiver that stays indifferent has a continuum of fixed points, which Newton does not climb.
        seen, action = np.nonzero(self.unknown)
        shifted = np.repeat(policies[best][None], unknowns + 1, axis=0)
        shifted[np.arange(unknowns), seen, action] += 0.01
        still, nearby, _ = self._judge(_normalised(shifted))
        return None if np.any(still & (nearby > returns[best] + noise[best])) else policies[best]

    def _play(self, policies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The expected loss [N, O, A] of each action at each observation, and the visits [A, S, N]."""
        process = self.process
        play = np.ascontiguousarray(policies[:, self.observation].T)
        present = times = np.repeat(process.prior[:, None], len(policies), axis=1)
        for _ in range(process.horizon - 1):
            present = process.arrivals @ (play * present).reshape(-1, len(policies))
            times = times + present
        beliefs = times / np.maximum(self.pool @ times, 1e-300)[self.observation]
        return np.array([self.pool @ (beliefs * loss[:, None]) for loss in self.losses]).T, play * times

    def _judge(self, policies: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Whether each is a fixed point, the sender's return, and the noise in that."""
        (losses, visits), process = self._play(policies), self.process
        least = losses.min(axis=-1, keepdims=True)
        settled = np.all((policies == 0) | (losses - least <= process.precision * losses), axis=(1, 2))
        terms = visits * process.sender[..., None]
        returns = terms.sum(axis=(0, 1))
        spread = np.abs(terms - visits * returns / visits.sum(axis=(0, 1))).sum(axis=(0, 1))
        return settled, returns, process.precision * spread + 1e-14 * np.abs(returns)

    def _newton(self, policies: np.ndarray) -> np.ndarray:
        """Look for a zero of policy - project(policy - losses) from each start."""
        (seen, action), moving = np.nonzero(self.unknown), np.arange(len(policies))
        nudges = np.zeros((len(seen) + 1, *self.open.shape))
        nudges[np.arange(len(seen)) + 1, seen, action] = _NUDGE

        def residuals(batch: np.ndarray) -> np.ndarray:
            losses = self._play(_normalised(batch))[0]
            least = np.min(losses, axis=-1, keepdims=True)
            excess = (losses - least) / np.maximum(losses + least, 1e-300)
            return (batch - self._project(batch - 0.3 * excess))[:, seen, action]

        for _ in range(_NEWTON_STEPS if len(seen) else 0):
            error = np.abs(residuals(policies[moving])).max(axis=-1)
            if not len(moving := moving[error > 1e-3 * self.process.precision]):
                break
            batch = (policies[moving, None] + nudges).reshape(-1, *self.open.shape)
            found = residuals(batch).reshape(len(moving), len(nudges), -1)
            slopes = (found[:, 1:] - found[:, :1]) / _NUDGE
            steps = (found[:, :1] @ np.linalg.pinv(slopes, rcond=1e-6))[:, 0]
            policies[moving[:, None], seen, action] -= steps
            policies[moving] = self._project(policies[moving])
        return _normalised(np.where(policies > 1e-9, policies, 0))

    def _project(self, points: np.ndarray) -> np.ndarray:
        """The nearest probabilities over the open actions."""
        points = np.where(self.open, points, -np.inf)
        totals = np.cumsum(-np.sort(-points, axis=-1), axis=-1)
        level = np.max((totals - 1) / np.arange(1, points.shape[-1] + 1), axis=-1, keepdims=True)
        return np.maximum(points - level, 0)


def _subsets(mask: np.ndarray) -> list[tuple[bool, ...]]:
    return list(itertools.product(*((False, True) if member else (False,) for member in mask)))[1:]


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=-1, keepdims=True)
