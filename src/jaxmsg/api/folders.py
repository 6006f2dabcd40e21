"""`load`, `export`, `report` and `sync`: what needs a finished run folder and none of the game's code."""

import os
import shlex
from pathlib import Path

from jaxmsg.api.running import references
from jaxmsg.api.saved import saved_trainers
from jaxmsg.core.errors import InputError, blame
from jaxmsg.engine import runtime
from jaxmsg.results.csv_files import read_csv
from jaxmsg.results.migrations import outdated_shares
from jaxmsg.results.report import write_report
from jaxmsg.results.results import Results
from jaxmsg.results.tracking import Uploader

Folder = str | os.PathLike[str] | Results


def load(folder: Folder) -> Results:
    """Open a finished run folder."""
    runtime.prepare()
    results = folder if isinstance(folder, Results) else Results(folder)
    if results.config and not results.folder.summary.exists():
        raise InputError(
            f"{results.path} is unfinished; to finish it: jaxmsg resume {shlex.quote(str(results.path))}"
        )
    game = results.config.game
    # An old folder's shares are put right by solving again, where that runs none of the user's code.
    ours = (game.built_in or game.tables) and not results.config.own_methods
    if ours and results is not folder and outdated_shares(read_csv(results.folder.summary)):
        results.references = [references(each) for each in saved_trainers(results.config, None, None)]
    return results


def export(folder: Folder) -> list[Path]:
    """Write each run's `states`, `scheme` and `policy` to `policies/<run>.npz`."""
    return load(folder).export()


def report(*folders: Folder, out: str | os.PathLike[str] | None = None) -> Path:
    """Write `report.html` and its figures to `out`; by default, to `report/` in the first folder."""
    if not folders:
        raise InputError("name at least one run folder")
    sweeps = [load(folder) for folder in folders]
    # A comparison must not replace the first folder's own report.
    default = sweeps[0].path / ("report" if len(sweeps) == 1 else "comparison")
    return write_report(sweeps, default if out is None else Path(out).expanduser())


def sync(folder: Folder) -> int:
    """Send a finished folder to Weights & Biases, and return the number of runs."""
    results = load(folder)
    snapshots = [results.snapshot(label.name) for label in results.config.runs]
    uploader = Uploader(results.config, results.path)
    with blame("wandb failed"):
        for label, snapshot in zip(results.config.runs, snapshots, strict=True):
            uploader.send(snapshot, results.references[label.setting])
    return len(snapshots)
