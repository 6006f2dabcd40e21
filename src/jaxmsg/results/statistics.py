"""Statistics over seeds."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from jaxmsg.results.metrics import Metric, high_end, known, with_high_ends

_TRIMMED = 0.25
_CONFIDENCE = 0.975  # of each end
# With fewer seeds, even their whole range misses the median more than 5 times in 100.
_FEWEST_FOR_RANKS = 6


def interquartile_mean(values: Any, axis: int = 0) -> Any:
    """The mean without the lowest and the highest quarter of the seeds, each rounded down."""
    values = np.asarray(values, float)
    return stats.trim_mean(values, _TRIMMED, axis=axis) if values.size else np.nan


def interval(values: Any) -> tuple[Any, Any]:
    """The 95% interval of the interquartile mean over axis 0. One seed has none, nor have seeds with a NaN.

    The interquartile mean is the mean of the quantiles from 25% to 75%. Each quantile has an interval
    between two of the sorted seeds, whatever their distribution, and this is the mean of those intervals.
    Under six seeds it is widened to hold the interquartile mean +- t(n - 1) s / sqrt(n), Student's interval.
    """
    ordered = np.sort(np.asarray(values, float), axis=0)
    if (seeds := len(ordered)) < 2:
        return (np.full(ordered.shape[1:], np.nan),) * 2
    weights = _rank_weights(seeds)
    used = weights > 0  # as 0 x inf is NaN
    with np.errstate(invalid="ignore"):  # a milestone that was never reached is infinite
        centre = interquartile_mean(ordered)
        low, high = (np.tensordot(weights[used], side[used], 1) for side in (ordered, ordered[::-1]))
        reach = 0.0
        if seeds < _FEWEST_FOR_RANKS:
            reach = stats.t.ppf(_CONFIDENCE, seeds - 1) * ordered.std(axis=0, ddof=1) / np.sqrt(seeds)
        low, high = np.minimum(low, centre - reach), np.maximum(high, centre + reach)
    # An infinite seed leaves Student's interval with no ends.
    low, high = np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
    settled = np.isnan(ordered[-1]) | (ordered[0] == ordered[-1])  # NaN sorts last
    return np.where(settled, ordered[-1], low), np.where(settled, ordered[-1], high)


@functools.cache
def _rank_weights(seeds: int) -> np.ndarray:
    """The share of the middle quantiles whose interval starts at the lowest seed, the next, and so on.

    A seed with k others below it is a lower bound of every quantile above Jeffreys' upper limit for
    k successes in `seeds` trials. The lowest seed also stands in where no seed is a bound.
    """
    below = np.arange(1, seeds)
    limits = stats.beta.ppf(_CONFIDENCE, below + 0.5, seeds - below + 0.5)
    edges = np.clip([0, *limits, 1], _TRIMMED, 1 - _TRIMMED)
    return np.diff(edges) / (1 - 2 * _TRIMMED)


class Estimate(NamedTuple):
    """The interquartile means of a bracket's two ends, and an interval that holds both."""

    mean: Any
    mean_high: Any
    low: Any
    high: Any


def estimate(lows: np.ndarray, highs: np.ndarray, metric: Metric) -> Estimate:
    """Over axis 0. The interval stops at the values that the metric can take."""
    mean = mean_high = interquartile_mean(lows)
    low, high = interval(lows)
    if not np.array_equal(lows, highs, equal_nan=True):
        mean_high, high = interquartile_mean(highs), interval(highs)[1]
    # Seeds beyond a limit show that a user's metric only shares the name, as an accuracy in percent does.
    fits = np.all((lows >= metric.least) & (highs <= metric.most), axis=0)
    low, high = (np.where(fits, end.clip(metric.least, metric.most), end) for end in (low, high))
    return Estimate(mean, mean_high, low, high)


def ends(runs: pd.DataFrame, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The low and the high end of a metric in each row. Where it was measured exactly, they are the same."""
    exact = name.removesuffix("_high")
    lows = runs[name].astype(float).fillna(runs[exact if exact in runs else name].astype(float))
    return lows.to_numpy(), runs[high_end(name, runs) or name].astype(float).fillna(lows).to_numpy()


def aggregate(
    summary: pd.DataFrame,
    by: Sequence[str],
    metrics: Sequence[str],
    declared: Mapping[str, Metric] | None = None,
) -> pd.DataFrame:
    """One row for each setting: every metric's interquartile mean, and the first's interval and worst seed.

    Diverged runs are counted, and left out of the statistics. `declared` adds to what the metrics' names
    say. Where neither tells which end is worse, `worst` is NaN, and `lowest` and `highest` follow it.
    """
    first, rows = metrics[0], []
    metric, first_high = (declared or {}).get(first, known(first)), high_end(first, summary)
    others = [name for name in with_high_ends(metrics, summary) if name not in (first, first_high)]
    for labels, runs in summary.groupby(list(by), sort=False, dropna=False):
        finite_runs = runs[runs["status"] == "ok"]
        lows, highs = ends(finite_runs, first)
        found = estimate(lows, highs, metric)
        row = dict(zip(by, labels, strict=True)) | {
            "seeds": len(runs),
            "diverged": len(runs) - len(finite_runs),
        }
        row |= {first: found.mean} | ({first_high: found.mean_high} if first_high else {})
        row |= {"low": float(found.low), "high": float(found.high), "worst": _worst(lows, metric.better)}
        if metric.better is None:
            row |= {"lowest": _worst(lows, "higher"), "highest": _worst(highs, "lower")}
        elif first_high:
            row["worst_high"] = _worst(highs, metric.better)
        rows.append(row | {name: interquartile_mean(ends(finite_runs, name)[0]) for name in others})
    return pd.DataFrame(rows)


def _worst(values: np.ndarray, better: str | None) -> float:
    if better is None or not values.size:
        return np.nan
    return values.min() if better == "higher" else values.max()


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """A table from `aggregate` as text. A bracket's two ends share a cell."""
    start = table.columns.get_loc("diverged") + 1
    first, *others = table.columns[start:]
    shown = table.iloc[:, :start].astype(str)
    beside = [name for name in ("low", "high", "worst", "worst_high", "lowest", "highest") if name in table]
    text = _formatted(table, first, beside)
    shown[first] = _span(text, first, high_end(first, text))
    shown["95% interval"] = ("[" + text["low"] + ", " + text["high"] + "]").replace("[-, -]", "-")
    if "lowest" in text:
        shown["range of seeds"] = _span(text, "lowest", "highest")
    else:
        shown["worst seed"] = _span(text, "worst", high_end("worst", text))
    for name in others:
        if name not in beside and name not in [high_end(low, table) for low in (first, *others)]:
            shown[name] = _span(_formatted(table, name), name, high_end(name, table))
    return shown


def _span(text: pd.DataFrame, low: str, high: str | None) -> pd.Series:
    return text[low].where(text[low] == text[high or low], text[low] + " to " + text[high or low])


def _formatted(table: pd.DataFrame, name: str, beside: Sequence[str] = ()) -> pd.DataFrame:
    """A metric, and the columns in its units, with as many decimals as its own values need."""
    own = with_high_ends([name], table)
    numbers, unit = table[[*own, *beside]].astype(float), ""
    if known(name).percent:
        numbers, unit, decimals = numbers * 100, "%", 1
    else:
        largest = np.abs(_finite(numbers[own])).max(initial=0)
        spread = np.ptp(finite) if (finite := _finite(numbers)).size else 0
        # Four digits of the largest value, and two of the differences between values.
        decimals = min(3, max(0, _decimals(largest, 4), _decimals(spread or largest, 2)))
    return numbers.map(lambda value: _number(value, decimals, unit))


def _finite(numbers: pd.DataFrame) -> np.ndarray:
    return numbers.to_numpy()[np.isfinite(numbers.to_numpy())]


def _decimals(value: float, digits: int) -> int:
    """The decimals that show so many significant digits."""
    return digits - 1 - int(np.floor(np.log10(abs(value) or 1)))


def _number(value: float, decimals: int, unit: str) -> str:
    if not np.isfinite(value):
        return "-" if np.isnan(value) else "never" if value > 0 else "-inf"
    # A small value keeps two digits, so only zero is ever shown as zero.
    return format(value, ".2g" if value and _decimals(value, 2) > decimals else f"z.{decimals}f") + unit
