"""Statistics over seeds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

_RESAMPLES = 2000
_NEVER = 1e100


def interquartile_mean(values: Any, axis: int = 0) -> Any:
    """The mean without the lowest and the highest quarter of the seeds, each rounded down."""
    values = np.asarray(values, float)
    return stats.trim_mean(values, 0.25, axis=axis) if values.size else np.nan


def interval(values: Any) -> tuple[Any, Any]:
    """The 95% percentile-bootstrap interval of the interquartile mean over axis 0. One seed has none."""
    values = np.asarray(values, float)
    if len(values) < 2 or np.isnan(values).all():
        return (np.full(values.shape[1:], np.nan),) * 2
    # A milestone that was never reached is infinite, which the interpolation would turn into NaN.
    found = stats.bootstrap(
        (values.clip(max=_NEVER),),
        interquartile_mean,
        n_resamples=_RESAMPLES,
        batch=200,
        method="percentile",
        rng=0,
    )
    low, high = (np.where(end > _NEVER**0.5, np.inf, end) for end in found.confidence_interval)
    return low, high


def aggregate(
    summary: pd.DataFrame, by: Sequence[str], metrics: Sequence[str], costs: Sequence[str] = ()
) -> pd.DataFrame:
    """One row for each setting: every metric's interquartile mean, and the first's interval and worst seed.

    Diverged runs are counted, and left out of the statistics. Of `costs`, the worst is the largest.
    """
    rows = []
    for labels, runs in summary.groupby(list(by), sort=False, dropna=False):
        sound = runs[runs["status"] == "ok"]
        headline = sound[metrics[0]]
        low, high = interval(headline)
        rows.append(
            dict(zip(by, labels, strict=True))
            | {"seeds": len(runs), "diverged": len(runs) - len(sound)}
            | {metrics[0]: interquartile_mean(headline), "low": float(low), "high": float(high)}
            | {"worst": headline.max() if metrics[0] in costs else headline.min()}
            | {name: interquartile_mean(sound[name]) for name in metrics[1:]}
        )
    return pd.DataFrame(rows)


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """A table from `aggregate` as text."""
    shown = table.astype(str)
    numbers = table.columns[table.columns.get_loc("diverged") + 1 :]
    headline = table[numbers[0]].replace(np.inf, np.nan).abs().max()
    for name in numbers:
        largest = headline if name in ("low", "high", "worst") else table[name].replace(np.inf, 0).abs().max()
        decimals = int(np.clip(3 - np.floor(np.log10(largest)), 0, 3)) if largest > 1e-3 else 3
        style = ".1%" if "share" in name else ".3g" if headline < 1e-3 else f"z.{decimals}f"
        shown[name] = [_number(value, style) for value in table[name]]
    shown["low"] = [
        "-" if low == "-" else f"[{low}, {high}]"
        for low, high in zip(shown["low"], shown.pop("high"), strict=True)
    ]
    return shown.rename(columns={"low": "95% interval", "worst": "worst seed"})


def _number(value: float, style: str) -> str:
    return format(value, style) if np.isfinite(value) else "never" if value == np.inf else "-"
