"""One self-contained HTML page about one or more sweeps, with its figures as files beside it."""

import base64
import itertools
import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jaxmsg.core.errors import InputError
from jaxmsg.core.files import write_whole
from jaxmsg.results import plots, statistics
from jaxmsg.results.metrics import high_end
from jaxmsg.results.results import Results

log = logging.getLogger(__name__)
_MOST_LANGUAGES = 8
_MOST_HEATMAP_ROWS = 12


def write_report(sweeps: Sequence[Results], out: Path) -> Path:
    if any(sweep.config.reported != sweeps[0].config.reported for sweep in sweeps):
        raise InputError("these folders report different metrics, so they cannot share a page")
    names = _names(sweeps)
    metrics = sweeps[0].config.reported
    summary, curves = (
        pd.concat(
            [
                frame.assign(folder=name, run=name + "/" + frame["run"])
                for name, frame in zip(names, frames, strict=True)
            ],
            ignore_index=True,
        )
        for frames in ([sweep.summary for sweep in sweeps], [sweep.curves for sweep in sweeps])
    )
    by = ["folder"] * (len(sweeps) > 1) + list(
        dict.fromkeys(key for s in sweeps for key in s.setting_columns)
    )
    honesty = ["honesty"] if "honesty" in summary and summary["honesty"].notna().any() else []
    extra = [*honesty, *dict.fromkeys(name for sweep in sweeps for name in sweep.derived_columns)]
    notes = []

    def figures() -> Iterator[tuple[str, str, Figure]]:
        yield "curves", "Learning curves", plots.learning_curves(summary, curves, by, metrics, metrics[0])
        if len(metrics) > 1 and all(metric.endswith("_return") for metric in metrics[:2]):
            yield "trade-off", "Who gains", plots.trade_off(summary, by, metrics, _frontiers(sweeps))
        for number, (name, sweep) in enumerate(zip(names, sweeps, strict=True), 1):
            suffix, origin = (f"-{number}", f" in {name}") if len(sweeps) > 1 else ("", "")
            shown = [*metrics[:2], *(metric for metric in honesty if metric in sweep.summary)]
            if len(sweep.config.swept) == 1:
                (key,) = sweep.config.swept
                yield f"against-{key}{suffix}", f"Results along {key}{origin}", sweep.against(key)
            for x, y in itertools.combinations(sweep.config.swept, 2):
                if (
                    len(sweep.config.settings) / len(sweep.summary.groupby([x, y], sort=False))
                    <= _MOST_HEATMAP_ROWS
                ):
                    yield f"heatmap-{x}-{y}{suffix}", f"{y} against {x}{origin}", sweep.heatmap(x, y, shown)
            languages, lost = _languages(sweep)
            if lost:
                whose = f"of {', '.join(lost)} " if languages else ""
                notes.append(
                    f"The learned language {whose}is left out: {name}/checkpoint is missing or damaged."
                )
                log.warning(notes[-1])
            if languages:
                yield f"language{suffix}", f"The learned language{origin}", plots.language(languages)

    sections = []
    for name, title, figure in figures():
        png = plots.encode(figure, "png")
        write_whole(out / f"{name}.png", png)
        write_whole(out / f"{name}.pdf", plots.encode(figure, "pdf"))
        sections.append((title, base64.b64encode(png).decode()))
    table = statistics.aggregate(summary, by, [*metrics, *extra], sweeps[0].declared)
    pages = jinja2.Environment(loader=jinja2.PackageLoader("jaxmsg.results", "."), autoescape=True)
    page = pages.get_template("report.html").render(
        sweeps=[(name, sweep.config) for name, sweep in zip(names, sweeps, strict=True)],
        table=statistics.readable(table).fillna(""),
        bounded="optimum_kind" in summary and summary["optimum_kind"].eq("upper bound").any(),
        bracketed=any(high_end(name, table) for name in table),
        notes=notes,
        sections=sections,
    )
    return write_whole(out / "report.html", page)


def _names(sweeps: Sequence[Results]) -> list[str]:
    """Short names that tell the folders apart, and keep the rest of their paths off the page."""
    paths = [sweep.path.resolve() for sweep in sweeps]
    if len(set(paths)) < len(paths):
        raise InputError("the same folder is given twice")
    shared = os.path.commonpath([path.parent for path in paths])
    return [path.relative_to(shared).as_posix() for path in paths]


def _frontiers(sweeps: Sequence[Results]) -> list[np.ndarray]:
    found = (each.returns for sweep in sweeps for each in sweep.references)
    distinct = {str(each.frontier): each.frontier for each in found if each and each.frontier}
    return [np.array(frontier) for frontier in distinct.values()]


def _languages(sweep: Results) -> tuple[dict[str, tuple], list[str]]:
    """Each setting's first seed, then its second, while there is room; and the runs with no checkpoint."""
    finite_runs = sweep.summary[sweep.summary["status"] == "ok"].sort_values("seed", kind="stable")
    labels = [sweep.config.runs[sweep.run_number(run)] for run in finite_runs["run"][:_MOST_LANGUAGES]]
    languages, lost = {}, []
    for label in labels:
        if pictures := sweep.references[label.setting].pictures:
            try:
                languages[label.name] = pictures, sweep.policy(label.name)
            except InputError:
                lost.append(label.name)
    return languages, lost
