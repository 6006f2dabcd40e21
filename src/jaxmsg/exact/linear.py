"""Linear programs whose numbers span more digits than HiGHS's tolerances do.

HiGHS is accurate to about 1e-7 of the largest number that it sees. So it is asked again, for the correction
to its last answer, with the remaining errors magnified to size 1. This is iterative refinement.
"""

from collections.abc import Iterator

import numpy as np
from scipy import optimize, sparse

from jaxmsg.exact.planning import EPSILON

_MOST_PASSES = 10
_LARGEST = 1e6  # costs and bounds are cut off here, in the units of a pass
_WORK = 2e10  # simplex iterations x matrix entries, in a pass


def refinements(
    objective: np.ndarray,
    inequalities: tuple[sparse.sparray, float],
    equalities: tuple[sparse.sparray, np.ndarray],
    ceilings: np.ndarray,
    prices: np.ndarray,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Ever better x >= 0 that maximise objective @ x, each with the inequalities' multipliers.

    The constraints are G @ x >= h and E @ x = b. `ceilings` are the largest that each x can be, and
    `prices` are a guess at the equalities' multipliers. It stops when HiGHS fails or can do no better.
    """
    count, used = inequalities[0].shape[0], ceilings > 0
    matrix = sparse.vstack([inequalities[0], equalities[0]], format="csc")[:, used] * ceilings[used]
    units = abs(matrix).max(axis=1).toarray().ravel()
    units[units == 0] = 1
    matrix = sparse.csr_array(matrix / units[:, None])
    targets = np.append(np.full(count, inequalities[1]), equalities[1]) / units
    # With a variable for each slack, a row's multiplier is a cost that the next pass can correct.
    slacked = sparse.hstack([matrix, -sparse.eye_array(len(units), count)], format="csc")
    sizes, gains = abs(slacked), np.pad((objective * ceilings)[used], (0, count))
    point, duals = np.zeros(len(gains)), np.pad(prices, (count, 0)) * units
    solution = np.zeros(len(ceilings))

    for done in range(_MOST_PASSES):
        residuals, costs = targets - slacked @ point, duals @ slacked - gains
        residuals[np.abs(residuals) <= 1e-13 * (sizes @ point)] = 0
        costs[np.abs(costs) <= 4 * EPSILON * (np.abs(duals) @ sizes)] = 0
        primal_error, dual_error = np.abs(residuals).max(), max(-costs.min(), (costs * point).max())
        if done and not (primal_error or dual_error):
            return
        step = min(primal_error, 1) or 1.0
        price = dual_error or (np.median(np.abs(costs[costs != 0])) if costs.any() else 1.0)
        result = optimize.linprog(
            np.minimum(costs / price, _LARGEST),
            A_eq=slacked,
            b_eq=residuals / step,
            bounds=np.column_stack([-np.minimum(point / step, _LARGEST), np.full(len(point), np.inf)]),
            method="highs-ds",
            options={"presolve": False, "maxiter": int(min(_WORK / slacked.nnz, 1e6))},
        )
        if not result.success:
            return
        moved = point + step * result.x
        point = np.where(moved > 4 * EPSILON * point, moved, 0)
        duals = duals - price * result.eqlin.marginals
        solution[used] = point[: used.sum()] * ceilings[used]
        yield solution.copy(), np.maximum(-duals[:count], 0) / units[:count]
