"""Mehrotra's interior-point method for one observation of a large one-step game.

The constraints of an action involve only that action's variables, so a Newton step is a small dense system
for each action and one that joins them. At 200 states and 101 actions with random payoffs this takes
seconds, where HiGHS, which cannot use that structure, takes minutes.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg

_MOST_ITERATIONS = 300
_GAP = 1e-10
_DAMPING = 1e-13


def interior_point(
    costs: np.ndarray, gains: np.ndarray, floors: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The x >= 0 [A, S] of least cost, and the multipliers [A, A] of the first of these constraints.

    gains[a] @ x[a] >= floors[a] for each action, and (shares * x).sum(axis=0) = 1. Costs are at least 0.
    """
    x, z = np.full(costs.shape, 1 / len(costs)), 1 + costs  # z is the reduced cost
    x /= z
    slack = 1 + _apply(np.abs(gains), x)
    multipliers, prices = np.ones(floors.shape), np.zeros(costs.shape[1])
    transposed, best = gains.transpose(0, 2, 1), (np.inf, x, multipliers)
    for _ in range(_MOST_ITERATIONS):
        missing, short = 1 - (shares * x).sum(axis=0), floors + slack - _apply(gains, x)
        unpriced = costs - shares * prices - _apply(transposed, multipliers) - z
        gap = np.sum(x * z) + np.sum(slack * multipliers)
        error = max(gap / (np.sum(costs * x) + 1e-3), np.abs(missing).max(), np.abs(short).max())
        if error < best[0]:
            best = error, x, multipliers
        stalled = best[0] < 1e-5 and (error > 1e3 * best[0] or gap < 1e-3 * _GAP * np.sum(costs * x))
        if not error > _GAP or stalled:
            break
        try:
            solve = _newton_system(gains, shares, x / z, slack / multipliers)
        except np.linalg.LinAlgError:
            break
        # The first pass predicts how far the gap can fall, and the second corrects for its curvature.
        x_target, slack_target = -x * z, -slack * multipliers
        for _ in range(2):
            drift = (x_target - x * unpriced) / z
            d_multipliers, d_prices = solve(
                short + slack_target / multipliers - _apply(gains, drift),
                missing - (shares * drift).sum(axis=0),
            )
            d_z = unpriced - shares * d_prices - _apply(transposed, d_multipliers)
            d_x, d_slack = (x_target - x * d_z) / z, (slack_target - slack * d_multipliers) / multipliers
            primal, dual = _stride(d_x / x, d_slack / slack), _stride(d_z / z, d_multipliers / multipliers)
            ahead = (
                x + primal * d_x,
                slack + primal * d_slack,
                z + dual * d_z,
                multipliers + dual * d_multipliers,
            )
            left = np.sum(ahead[0] * ahead[2]) + np.sum(ahead[1] * ahead[3])
            centre = (left / gap) ** 3 * gap / (x.size + slack.size)
            x_target = centre - x * z - d_x * d_z
            slack_target = centre - slack * multipliers - d_slack * d_multipliers
        (x, slack, z, multipliers), prices = ahead, prices + dual * d_prices
    return best[1:]


def _apply(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[..., None])[..., 0]


def _stride(*relative_changes: np.ndarray) -> float:
    """The longest step, up to 1, that keeps everything positive."""
    return 0.99 / max(0.99, *(-change.min() for change in relative_changes))


def _newton_system(
    gains: np.ndarray, shares: np.ndarray, weights: np.ndarray, diagonal: np.ndarray
) -> Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """A solver of [[blocks, links], [links.T, totals]], which eliminates the larger of the two sides."""
    (actions, states), index = shares.shape, np.arange(len(shares))
    weighted = gains * weights[:, None]
    blocks = weighted @ gains.transpose(0, 2, 1)
    blocks[:, index, index] = (blocks[:, index, index] + diagonal) * (1 + _DAMPING)
    links, totals = (weighted * shares[:, None]).reshape(-1, states), np.sum(shares**2 * weights, axis=0)
    by_states = states <= actions**2
    if by_states:
        whiten = np.linalg.inv(np.linalg.cholesky(blocks))
        reduced = (whiten @ links.reshape(gains.shape)).reshape(links.shape)
        joined = np.diag(totals * (1 + _DAMPING)) - reduced.T @ reduced
    else:
        reduced = links / np.sqrt(totals)
        joined = linalg.block_diag(*blocks) - reduced @ reduced.T
    factors = linalg.lapack.dgetrf(joined)[:2]  # if it is singular the step is NaN, which ends the search

    def solve(for_rows: np.ndarray, for_states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if by_states:
            white = _apply(whiten, for_rows).ravel()
            prices = linalg.lu_solve(factors, for_states - white @ reduced, check_finite=False)
            return _apply(whiten.mT, (white - reduced @ prices).reshape(for_rows.shape)), prices
        known = for_rows.ravel() - links @ (for_states / totals)
        multipliers = linalg.lu_solve(factors, known, check_finite=False)
        return multipliers.reshape(for_rows.shape), (for_states - multipliers @ links) / totals

    def refined(for_rows: np.ndarray, for_states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Near the optimum the system is almost singular, so its solution is corrected once."""
        multipliers, prices = solve(for_rows, for_states)
        moved = weights * (_apply(gains.mT, multipliers) + shares * prices)
        more = solve(
            for_rows - _apply(gains, moved) - diagonal * multipliers,
            for_states - (shares * moved).sum(axis=0),
        )
        return multipliers + more[0], prices + more[1]

    return refined
