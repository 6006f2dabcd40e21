"""The Pareto frontier of the two agents' returns, with no obedience asked."""

import itertools
from typing import NamedTuple

import numpy as np

from jaxmsg.exact.planning import Process


class _Point(NamedTuple):
    """Pairs for the sender and the receiver. Points are compared by `centred`, which keeps more digits."""

    returns: tuple[float, ...]
    centred: np.ndarray
    rounding: np.ndarray


def pareto_frontier(process: Process, most_points: int = 33) -> np.ndarray:
    """Efficient (sender, receiver) returns [N, 2], by rising sender return.

    Each point is exact. The two ends and the best sum come first. Then the planner is asked for the best
    return along the normal of two neighbours, largest gap first, until there are no more or `most_points`.
    """
    sender, receiver = process.centred(process.sender), process.centred(process.receiver)

    def best(rewards: np.ndarray) -> _Point:
        visits = process.visits(process.plan(rewards))
        terms = visits * sender, visits * receiver
        returns = tuple(process.total(visits, table) for table in (process.sender, process.receiver))
        return _Point(returns, np.sum(terms, axis=(1, 2)), np.array([process.rounding(x) for x in terms]))

    def end(favoured: np.ndarray, tie_breaker: np.ndarray) -> _Point:
        return best(np.where(list(process.best_actions(favoured))[::-1], tie_breaker, -np.inf))

    left, right = end(receiver, sender), end(sender, receiver)
    if not _apart(left, right):
        return np.array([right.returns])
    middle = best(sender + receiver)
    points = [left, middle, right] if _bulges(left, middle, right) else [left, right]
    gaps = list(itertools.pairwise(points))
    while gaps and len(points) < most_points:
        gaps.sort(key=lambda gap: np.prod(_normal(*gap)))
        left, right = gaps.pop()
        normal = _normal(left, right)
        middle = best(normal[0] * sender + normal[1] * receiver)
        if _bulges(left, middle, right):
            points.append(middle)
            gaps += [(left, middle), (middle, right)]
    return np.array([point.returns for point in sorted(points, key=lambda point: point.centred[0])])


def _normal(left: _Point, right: _Point) -> np.ndarray:
    return np.abs(left.centred - right.centred)[::-1]


def _bulges(left: _Point, middle: _Point, right: _Point) -> bool:
    """Whether `middle` lies between the others and beyond the line that joins them."""
    beyond = _normal(left, right) @ (middle.centred - left.centred - middle.rounding - left.rounding) > 0
    return bool(beyond) and _apart(left, middle) and _apart(middle, right)


def _apart(left: _Point, right: _Point) -> bool:
    """Whether `right` is better for the sender and worse for the receiver, by more than rounding."""
    return bool(np.all((right.centred - left.centred) * [1, -1] > left.rounding + right.rounding))
