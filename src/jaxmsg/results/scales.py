"""Where the values of a swept key lie on an axis."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes

_LOG_FROM = 99  # largest / smallest: two decades, less rounding
_MOST_TICKS = 16
_MOST_LEVEL_TICKS = 6


def lay_out(ax: Axes, values: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Set up the x axis. Returns each value's position, and the indices that a line joins, in order.

    Numbers lie at their true positions. Anything else, such as "auto", stands apart to their right.
    """
    numeric = np.array([_is_number(value) for value in values])
    if not numeric.any():
        places, joined = np.arange(len(values), dtype=float), np.arange(len(values))
    else:
        places = np.array([value if _is_number(value) else np.nan for value in values], float)
        joined = np.argsort(places)[: numeric.sum()]
        sizes = np.abs(places[numeric & (places != 0)])
        if sizes.size and sizes.max() >= _LOG_FROM * sizes.min():
            if places[numeric].min() > 0:
                ax.set_xscale("log")
            else:  # linear between zero and the smallest value
                ax.set_xscale("symlog", linthresh=sizes.min())
        scale = ax.xaxis.get_transform()
        start, end = scale.transform(places[joined[[0, -1]]])
        gap = (end - start) / 4 or abs(end) or 1
        places[~numeric] = scale.inverted().transform(end + gap * np.arange(1, (~numeric).sum() + 1))

    along = ax.xaxis.get_transform().transform(places)
    ticks: list[int] = []
    for index in np.argsort(along):  # a number loses its label where it would run into the one before
        if not ticks or not numeric[index] or along[index] - along[ticks[-1]] >= np.ptp(along) / _MOST_TICKS:
            ticks.append(index)
    crowded = (np.diff(along[ticks]) < np.ptp(along) / _MOST_LEVEL_TICKS).any()
    ax.set_xticks(places[ticks], [str(values[index]) for index in ticks], rotation=45 * crowded)
    ax.set_xticks([], minor=True)
    # Every value stays in view, even where nothing is drawn for it.
    ax.update_datalim(np.column_stack([places, places]), updatey=False)
    return places, joined


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and bool(np.isfinite(float(value)))
