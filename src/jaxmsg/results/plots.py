"""Figures. They are built without pyplot, so they need no screen and leave no global state."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from jaxmsg.core.drawing import Diagram, Picture
from jaxmsg.results.fonts import fallback_fonts
from jaxmsg.results.metrics import Metric, high_end, known, with_high_ends
from jaxmsg.results.scales import lay_out
from jaxmsg.results.statistics import Estimate, ends, estimate

_MOST_LABELLED = 20
_HIGH_END: dict[str, Any] = {"linestyle": ":", "markerfacecolor": "none"}
# Users' names are text, even with a dollar sign in them.
plain_text = mpl.rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False})


class InlineFigure(Figure):
    """Shows itself in a notebook, where a figure made without pyplot otherwise would not."""

    def draw(self, renderer: Any) -> None:
        with fallback_fonts(self):
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        return encode(self, "png")


def encode(figure: Figure, kind: str) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=kind, dpi=110)
    return content.getvalue()


def panels(rows: int, columns: int, width: float = 4.0, height: float = 3.2) -> tuple[Figure, np.ndarray]:
    figure = InlineFigure((width * columns, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def settings(summary: pd.DataFrame, by: Sequence[str]) -> list[tuple[str, Any, pd.DataFrame]]:
    """Each setting's label, colour and the runs that did not diverge."""
    groups = list(summary.groupby(list(by), sort=False, dropna=False))
    varying = [key for key in by if summary[key].nunique(dropna=False) > 1] or by[:1]
    colours = mpl.colormaps["tab10" if len(groups) <= 10 else "tab20"]
    if len(groups) > _MOST_LABELLED:
        colours = mpl.colormaps["viridis"].resampled(len(groups))
    return [
        (describe(runs.iloc[0], varying), colours(index), runs[runs["status"] == "ok"])
        for index, (_, runs) in enumerate(groups)
    ]


def describe(row: Any, keys: Sequence[str]) -> str:
    shown = (key for key in keys if not pd.isna(row[key]))
    return ", ".join(str(row[key]) if key in ("folder", "method") else f"{key}={row[key]}" for key in shown)


def _legend(figure: Figure, handles: Mapping[str, Any]) -> None:
    if handles:
        columns = max(1, int(figure.get_figwidth() * 11 / (8 + max(map(len, handles)))))
        figure.set_figheight(figure.get_figheight() + 0.22 * np.ceil(len(handles) / columns))
        figure.legend(
            handles.values(), handles.keys(), loc="outside lower center", ncols=columns, frameon=False
        )


def _say(ax: Axes, text: str) -> None:
    ax.text(0.5, 0.5, text, color="grey", ha="center", va="center", transform=ax.transAxes)


def _finish(ax: Axes, metric: str, xlabel: str, found: Sequence[Estimate], handles: dict[str, Any]) -> None:
    """Label a panel of lines, and explain a bracket's second line or the lack of any."""
    ax.set(xlabel=xlabel, title=metric.replace("_", " "))
    if all(np.isnan(each.mean_high).all() for each in found):
        _say(ax, "not measured" if found else "every run diverged")
        ax.set_yticks([])
    if any(map(_is_bracket, found)):
        handles["high end of a bracket"] = Line2D([], [], color="k", **_HIGH_END)


def _is_bracket(found: Estimate) -> bool:
    return not np.array_equal(found.mean, found.mean_high, equal_nan=True)


@plain_text
def learning_curves(
    summary: pd.DataFrame, curves: pd.DataFrame, by: Sequence[str], metrics: Sequence[str], headline: str
) -> Figure:
    figure, (axes,) = panels(1, len(metrics), width=4.0 if len(metrics) > 1 else 7.0)
    groups, handles = settings(summary, by), {}
    labelled, rows = len(groups) <= _MOST_LABELLED, curves.groupby("run").indices
    one_optimum = "optimum" in summary and summary["optimum"].nunique(dropna=False) == 1
    columns = [ends(curves, metric) for metric in metrics]
    drawn: list[list[Estimate]] = [[] for _ in metrics]
    for label, colour, runs in groups:
        if runs.empty:
            continue
        index = np.array([rows[run] for run in runs["run"]])
        steps = curves["env_steps"].to_numpy()[index[0]]
        for ax, metric, (lows, highs), estimates in zip(axes, metrics, columns, drawn, strict=True):
            estimates.append(found := estimate(lows[index], highs[index], known(metric)))
            (line,) = ax.plot(steps, found.mean, color=colour)
            ax.update_datalim(np.column_stack([steps, steps]), updatey=False)
            if _is_bracket(found):
                ax.plot(steps, found.mean_high, color=colour, **_HIGH_END)
            if labelled:
                handles[label] = line
                ax.fill_between(steps, found.low, found.high, color=colour, alpha=0.2, linewidth=0)
            if metric == headline and pd.notna(optimum := runs.iloc[0].get("optimum")):
                name = "optimum" if runs.iloc[0]["optimum_kind"] == "solved" else "upper bound on the optimum"
                handles[name] = ax.axhline(optimum, color="k" if one_optimum else colour, ls="--", lw=1)
    for ax, metric, estimates in zip(axes, metrics, drawn, strict=True):
        _finish(ax, metric, "environment steps", estimates, handles)
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    if not labelled:
        figure.suptitle(f"{len(groups)} settings, from dark to light in the table's order", fontsize="medium")
    _legend(figure, dict(sorted(handles.items(), key=lambda item: "optimum" in item[0])))
    return figure


@plain_text
def against(
    summary: pd.DataFrame,
    by: Sequence[str],
    x: str,
    metrics: Sequence[str],
    declared: Mapping[str, Metric] | None = None,
) -> Figure:
    """Final metrics along one swept key, with a line for each remaining setting."""
    figure, (axes,) = panels(1, len(metrics), width=4.0 if len(metrics) > 1 else 7.0)
    values, handles = summary[x].unique().tolist(), {}
    groups = settings(summary, [key for key in by if key != x] or by)
    for ax, metric in zip(axes, metrics, strict=True):
        places, joined = lay_out(ax, values)
        kind, drawn = (declared or {}).get(metric, known(metric)), []
        for label, colour, runs in groups:
            points = [estimate(*ends(runs[runs[x] == value], metric), kind) for value in values]
            drawn.append(found := Estimate(*np.array(points, float).T))
            line = _points(ax, places, joined, found.mean, color=colour)
            if _is_bracket(found):
                _points(ax, places, joined, found.mean_high, color=colour, **_HIGH_END)
            if len(groups) <= _MOST_LABELLED:
                handles[label] = line
        _intervals(ax, places, drawn, [colour for _, colour, _ in groups])
        _finish(ax, metric, x, drawn if summary["status"].eq("ok").any() else [], handles)
    _legend(figure, handles)
    return figure


def _points(ax: Axes, places: np.ndarray, joined: np.ndarray, means: np.ndarray, **style: Any) -> Line2D:
    (line,) = ax.plot(places[joined], means[joined], marker="o", **style)
    if len(joined) < len(places):
        style["linestyle"] = ""
        ax.plot(np.delete(places, joined), np.delete(means, joined), marker="o", **style)
    return line


def _intervals(ax: Axes, places: np.ndarray, drawn: Sequence[Estimate], colours: Sequence[Any]) -> None:
    """An infinite end runs to the edge of the panel, and an infinite mean is written above the lines."""
    heights = np.ravel(drawn)
    ax.update_datalim(np.column_stack([np.full_like(heights, places[0]), heights]))
    ax.autoscale_view()
    limits, written = ax.set_ylim(ax.get_ylim()), np.zeros(len(places))
    for found, colour in zip(drawn, colours, strict=True):
        ax.vlines(places, found.low.clip(*limits), found.high.clip(*limits), color=colour)
        for index in np.flatnonzero(found.mean == np.inf):
            spot = places[index], 0.99 - 0.07 * written[index]
            text = ax.text(
                *spot, "never", c=colour, ha="center", va="top", transform=ax.get_xaxis_transform()
            )
            text.set_bbox({"color": "white", "pad": 0})
            written[index] += 1


@plain_text
def heatmaps(table: pd.DataFrame, by: Sequence[str], x: str, y: str, metrics: Sequence[str]) -> Figure:
    """A bracket has a panel for each end, on one colour scale."""
    rest, metrics = [key for key in by if key not in (x, y)], with_high_ends(metrics, table)
    parts = [part for _, part in table.groupby(rest, sort=False, dropna=False)] if rest else [table]
    figure, axes = panels(len(parts), len(metrics), 4.4, 3.6)
    for row, part in zip(axes, parts, strict=True):
        (across, columns), (up, rows) = pd.factorize(part[x]), pd.factorize(part[y])
        for ax, metric in zip(row, metrics, strict=True):
            grid = np.full((len(rows), len(columns)), np.nan)
            grid[up, across] = ends(part, metric)[0]
            low_end = next((name for name in metrics if high_end(name, table) == metric), metric)
            scale = np.ma.masked_invalid(ends(part, low_end)).compressed()
            limits = {"vmin": scale.min(), "vmax": scale.max()} if scale.size else {}
            image = ax.imshow(grid, origin="lower", aspect="auto", **limits)
            if scale.size:
                figure.colorbar(image, ax=ax)
            _mark_blanks(ax, grid)
            ax.set_xticks(range(len(columns)), map(str, columns), rotation=45)
            ax.set_yticks(range(len(rows)), map(str, rows))
            title = metric.replace("_", " ") + " low" * bool(high_end(metric, table))
            ax.set(xlabel=x, ylabel=y, title=f"{title}\n{describe(part.iloc[0], rest)}".strip())
    return figure


def _mark_blanks(ax: Axes, grid: np.ndarray) -> None:
    if np.isnan(grid).all():
        _say(ax, "not measured")
        return
    for row, column in np.argwhere(~np.isfinite(grid)):
        ax.text(column, row, "never" if grid[row, column] == np.inf else "-", ha="center", va="center")


@plain_text
def trade_off(
    summary: pd.DataFrame, by: Sequence[str], metrics: Sequence[str], frontiers: Sequence[np.ndarray]
) -> Figure:
    """Each run's first two metrics, over the frontiers of what any play could reach."""
    figure, ((ax,),) = panels(1, 1, 7, 4.5)
    groups, handles = settings(summary, by), {}
    for label, colour, runs in groups:
        points = ax.scatter(runs[metrics[0]], runs[metrics[1]], color=colour, s=22, alpha=0.7, zorder=2)
        if len(groups) <= _MOST_LABELLED:
            handles[label] = points
    for frontier in frontiers:
        (handles["Pareto frontier"],) = ax.plot(*frontier.T, color="grey", marker=".", markersize=3, zorder=1)
    ax.set(xlabel=metrics[0].replace("_", " "), ylabel=metrics[1].replace("_", " "))
    _legend(figure, handles)
    return figure


@plain_text
def language(runs: Mapping[str, tuple[Sequence[Picture], Mapping[str, np.ndarray]]]) -> Figure:
    """A row of probability tables for each run."""
    figure, axes = panels(len(runs), max(1, *(len(pictures) for pictures, _ in runs.values())), 3.2, 2.8)
    for row, (run, (pictures, tables)) in zip(axes, runs.items(), strict=True):
        for ax in row[len(pictures) :]:
            ax.set_axis_off()
        _tables(figure, row, pictures, tables, f"{run}\n")
    return figure


@plain_text
def portrait(
    run: str, diagrams: Sequence[Diagram], pictures: Sequence[Picture], tables: Mapping[str, np.ndarray]
) -> Figure:
    """All that a trainer shows of one run."""
    count = len(diagrams) + len(pictures)
    columns = min(count, 2 if count == 4 else 3)
    figure, axes = panels(-(-count // columns), columns, 4.6, 4.2)
    figure.suptitle(run)
    for diagram, ax in zip(diagrams, axes.flat, strict=False):
        diagram(ax)
    _tables(figure, axes.flat[len(diagrams) : count], pictures, tables)
    for ax in axes.flat[count:]:
        ax.set_axis_off()
    return figure


def _tables(
    figure: Figure,
    axes: Any,
    pictures: Sequence[Picture],
    tables: Mapping[str, np.ndarray],
    heading: str = "",
) -> None:
    for ax, picture in zip(axes, pictures, strict=False):
        table = tables[picture.table]
        image = ax.imshow(table, vmin=0, vmax=1, cmap="Blues", aspect="auto")
        for axis, names, count, most in zip(
            (ax.yaxis, ax.xaxis),
            (picture.row_names, picture.column_names),
            table.shape,
            (26, 16),
            strict=True,
        ):
            ticks = range(0, count, -(-count // most))
            size = "small" if len(ticks) <= 16 else "xx-small"
            axis.set_ticks(ticks, [names[tick] if names else str(tick) for tick in ticks], fontsize=size)
        ax.set(xlabel=picture.columns, ylabel=picture.rows)
        ax.set_title(heading + picture.title, fontsize="medium")
    if pictures:
        figure.colorbar(image, ax=axes, label="probability", aspect=15)
