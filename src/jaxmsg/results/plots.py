"""Figures. They are built without pyplot, so they need no screen and leave no global state."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from jaxmsg.engine.trainer import Diagram, Picture
from jaxmsg.results.statistics import interquartile_mean, interval

_MOST_LABELLED = 20
# Users' names are text, even with a dollar sign in them.
plain_text = mpl.rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False})


class InlineFigure(Figure):
    """Shows itself in a notebook, where a figure made without pyplot otherwise would not."""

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
    """Each setting's label, colour and sound runs."""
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


@plain_text
def learning_curves(
    summary: pd.DataFrame, curves: pd.DataFrame, by: Sequence[str], metrics: Sequence[str], headline: str
) -> Figure:
    figure, (axes,) = panels(1, len(metrics), width=4.0 if len(metrics) > 1 else 7.0)
    groups, handles = settings(summary, by), {}
    labelled, rows = len(groups) <= _MOST_LABELLED, curves.groupby("run").indices
    one_optimum = "optimum" in summary and summary["optimum"].nunique(dropna=False) == 1
    for label, colour, runs in groups:
        if runs.empty:
            continue
        index = np.array([rows[run] for run in runs["run"]])
        steps = curves["env_steps"].to_numpy()[index[0]]
        for ax, metric in zip(axes, metrics, strict=True):
            values = curves[metric].to_numpy()[index]
            (line,) = ax.plot(steps, interquartile_mean(values), color=colour)
            if labelled:
                handles[label] = line
                ax.fill_between(steps, *interval(values), color=colour, alpha=0.2, linewidth=0)
            if metric == headline and pd.notna(optimum := runs.iloc[0].get("optimum")):
                name = "optimum" if runs.iloc[0]["optimum_kind"] == "solved" else "upper bound on the optimum"
                handles[name] = ax.axhline(optimum, color="k" if one_optimum else colour, ls="--", lw=1)
    for ax, metric in zip(axes, metrics, strict=True):
        ax.set(xlabel="environment steps", title=metric.replace("_", " "))
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    if not labelled:
        figure.suptitle(f"{len(groups)} settings, from dark to light in the table's order", fontsize="medium")
    _legend(figure, dict(sorted(handles.items(), key=lambda item: "optimum" in item[0])))
    return figure


@plain_text
def against(summary: pd.DataFrame, by: Sequence[str], x: str, metrics: Sequence[str]) -> Figure:
    """Final metrics along one swept key, with a line for each remaining setting."""
    figure, (axes,) = panels(1, len(metrics), width=4.0 if len(metrics) > 1 else 7.0)
    places, handles = summary[x].unique(), {}
    for label, colour, runs in settings(summary, [key for key in by if key != x] or by):
        for ax, metric in zip(axes, metrics, strict=True):
            seeds = [runs[metric][runs[x] == place] for place in places]
            means, (low, high) = (
                np.array([*map(interquartile_mean, seeds)]),
                np.array([*map(interval, seeds)]).T,
            )
            (handles[label],) = ax.plot(means, "o-", color=colour)
            ax.vlines(range(len(places)), low, high, color=colour)
            for place in np.flatnonzero(means == np.inf):
                ax.text(
                    place, 1, "never", color=colour, ha="center", va="top", transform=ax.get_xaxis_transform()
                )
    for ax, metric in zip(axes, metrics, strict=True):
        ax.set_xticks(range(len(places)), map(str, places), rotation=45 * (len(places) > 6))
        ax.set(xlabel=x, title=metric.replace("_", " "))
    _legend(figure, handles if len(handles) <= _MOST_LABELLED else {})
    return figure


@plain_text
def heatmaps(table: pd.DataFrame, by: Sequence[str], x: str, y: str, metrics: Sequence[str]) -> Figure:
    rest = [key for key in by if key not in (x, y)]
    parts = [part for _, part in table.groupby(rest, sort=False, dropna=False)] if rest else [table]
    figure, axes = panels(len(parts), len(metrics), 4.4, 3.6)
    for row, part in zip(axes, parts, strict=True):
        for ax, metric in zip(row, metrics, strict=True):
            grid = part.pivot(index=y, columns=x, values=metric).reindex(
                part[y].unique(), columns=part[x].unique()
            )
            figure.colorbar(ax.imshow(grid.to_numpy(float), origin="lower", aspect="auto"), ax=ax)
            ax.set_xticks(range(grid.shape[1]), map(str, grid.columns), rotation=45)
            ax.set_yticks(range(grid.shape[0]), map(str, grid.index))
            ax.set(
                xlabel=x,
                ylabel=y,
                title=f"{metric.replace('_', ' ')}\n{describe(part.iloc[0], rest)}".strip(),
            )
    return figure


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
