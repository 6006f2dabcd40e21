"""Finished sweeps, as users hold them in Python."""

import functools
import io
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jaxmsg.core.errors import InputError, unknown
from jaxmsg.core.files import write_whole
from jaxmsg.engine.checkpoints import Snapshot
from jaxmsg.results import plots, statistics
from jaxmsg.results.csv_files import read_csv
from jaxmsg.results.folder import RunFolder
from jaxmsg.results.manifest import Manifest, RunLabel
from jaxmsg.results.metrics import COST, GAIN, RACES, Metric
from jaxmsg.results.migrations import outdated_shares, upgraded_scores
from jaxmsg.results.records import References, share_columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Results:
    """A finished run folder. Nothing is read until it is asked for, and no code of the game is run."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.folder = RunFolder(path)
        self.path = self.folder.path

    def __repr__(self) -> str:
        return statistics.readable(self.table()).to_string(index=False)

    def _repr_html_(self) -> str:
        return statistics.readable(self.table()).to_html(index=False)

    @functools.cached_property
    def config(self) -> Manifest:
        return self.folder.manifest()

    @functools.cached_property
    def summary(self) -> pd.DataFrame:
        """One row for each run."""
        summary = self._read(self.folder.summary)
        if not outdated_shares(summary):
            return summary
        shares = [
            share_columns(known, headline) if (known := self.references[label.setting].returns) else {}
            for label, headline in zip(self._labels(summary), summary[self.config.reported[0]], strict=True)
        ]
        return summary.assign(optimum_share=np.nan, optimum=np.nan, optimum_kind=None).assign(
            **pd.DataFrame(shares)
        )

    @functools.cached_property
    def curves(self) -> pd.DataFrame:
        """One row for each run and evaluation."""
        return self._read(self.folder.curves)

    @functools.cached_property
    def references(self) -> list[References]:
        """For each of `config.settings`, the optimum and the labels of its pictures."""
        return [References.from_json(saved) for saved in self.folder.read_json(self.folder.references)]

    @property
    def setting_columns(self) -> list[str]:
        return ["method", *self.config.swept]

    @property
    def derived_columns(self) -> list[str]:
        """What tables show after the reported metrics."""
        return [*self._milestones, *["optimum_share"] * ("optimum_share" in self.summary)]

    @property
    def _milestones(self) -> list[str]:
        return list(dict.fromkeys(each.name for known in self.references for each in known.milestones))

    @property
    def declared(self) -> dict[str, Metric]:
        """What this sweep knows of its metrics, beyond what their names say."""
        game, headline = self.config.game, self.config.reported[0]
        costs = [*self._milestones, *["episode_length"] * (game.built_in and game.name in RACES)]
        return dict.fromkeys(costs, COST) | {headline: GAIN}

    def table(self, metrics: list[str] | None = None) -> pd.DataFrame:
        """Interquartile means by method and setting, with the first metric's interval and worst seed."""
        metrics = self._known(metrics or [*self.config.reported, *self.derived_columns], self.summary)
        return statistics.aggregate(self.summary, self.setting_columns, metrics, self.declared)

    def plot(self, metrics: list[str] | None = None) -> "Figure":
        """Learning curves: the interquartile mean over seeds, with its 95% interval."""
        metrics = self._known(metrics or self.config.reported, self.curves)
        return plots.learning_curves(
            self.summary, self.curves, self.setting_columns, metrics, self.config.reported[0]
        )

    def heatmap(self, x: str, y: str, metrics: list[str] | None = None) -> "Figure":
        """Interquartile means over two swept keys, with a row of panels for each remaining setting."""
        self._require_swept(x, y)
        metrics = self._known(metrics or self.config.reported, self.summary)
        return plots.heatmaps(self.table(metrics), self.setting_columns, x, y, metrics)

    def against(self, x: str, metrics: list[str] | None = None) -> "Figure":
        """Final interquartile means along one swept key, with their 95% intervals."""
        self._require_swept(x)
        metrics = self._known(metrics or [*self.config.reported[:2], *self._milestones], self.summary)
        return plots.against(self.summary, self.setting_columns, x, metrics, self.declared)

    def language(self, run: str | None = None) -> "Figure":
        """What a run's signals are sent for, and what they bring about."""
        label = self.config.runs[self.run_number(run)]
        return plots.language(
            {label.name: (self.references[label.setting].pictures, self.policy(label.name))}
        )

    def policy(self, run: str | None = None) -> dict[str, np.ndarray]:
        """A run's trained policies as arrays. In a finite signaling game: `states`, `scheme` and `policy`."""
        tables = dict(self.snapshot(run).policies)
        if "observations" in tables:
            tables["policy"] = tables["responses"][tables["observations"]]
        return tables

    def export(self) -> list[Path]:
        """Write `policies/<run>.npz` for every run that did not diverge."""
        paths = []
        for run in self.summary["run"][self.summary["status"] == "ok"]:
            tables = self.policy(run)
            if "scheme" not in tables:
                raise InputError(f"{self.path}: the policies are not finite tables; use jaxmsg.restore")
            content = io.BytesIO()
            arrays: dict[str, Any] = {name: tables[name] for name in ("states", "scheme", "policy")}
            np.savez_compressed(content, **arrays)
            paths.append(write_whole(self.path / "policies" / f"{run}.npz", content.getvalue()))
        return paths

    def run_number(self, run: str | None) -> int:
        """The place of `run` in `config.runs`. None means the first run that did not diverge."""
        names = [label.name for label in self.config.runs]
        if run is None:
            finite_runs = self.summary["run"][self.summary["status"] == "ok"]
            if finite_runs.empty:
                raise InputError(f"every run in {self.path} diverged")
            run = finite_runs.iloc[0]
        if run not in names:
            raise unknown("run", str(run), names)
        return names.index(run)

    def snapshot(self, run: str | None = None) -> Snapshot:
        if (snapshot := self._snapshots.get(self.run_number(run))) is None:
            raise InputError(
                f"the checkpoint of {run or 'the run'} is missing or damaged; resume trains it again"
            )
        return snapshot

    @functools.cached_property
    def _snapshots(self) -> dict[int, Snapshot]:
        parts = self.folder.checkpoints.read(kinds=("finished",))
        return {int(snapshot.number): snapshot for snapshots, _ in parts for snapshot in snapshots}

    def _read(self, path: Path) -> pd.DataFrame:
        frame = read_csv(path)
        names = {label.name: label.setting for label in self.config.runs}
        if "run" not in frame or set(frame["run"]) != set(names):
            raise InputError(f"{path} is damaged: it does not list the sweep's runs; resume writes it again")
        if "honesty" in frame and "receiver_accuracy" not in frame:
            parts = frame.groupby(frame["run"].map(names))
            upgraded = (upgraded_scores(self.config.settings[index], rows) for index, rows in parts)
            frame = pd.concat(map(pd.DataFrame, upgraded)).sort_index()
        # CSV forgets types, so the swept values come from the config.
        settings = pd.DataFrame(
            [self.config.swept_values(index) for index in range(len(self.config.settings))]
        )
        return frame.assign(**{key: frame["run"].map(names).map(settings[key]) for key in self.config.swept})

    def _labels(self, frame: pd.DataFrame) -> list[RunLabel]:
        return [*map({label.name: label for label in self.config.runs}.__getitem__, frame["run"])]

    def _require_swept(self, *keys: str) -> None:
        for key in keys:
            if key not in self.setting_columns:
                raise unknown("swept key", key, self.setting_columns)

    @staticmethod
    def _known(metrics: list[str], frame: pd.DataFrame) -> list[str]:
        for name in metrics:
            if name not in frame:
                raise unknown("metric", name, frame.columns)
        return metrics
