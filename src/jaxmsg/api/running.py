"""Take a planned sweep to its end: train, show progress, log, and write the results."""

import contextlib
import functools
import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from jaxmsg.core.errors import Interrupted
from jaxmsg.core.trainer import Trainer
from jaxmsg.engine import hosts
from jaxmsg.engine.driver import Advanced, Compiled, Driver
from jaxmsg.engine.hardware import Hardware
from jaxmsg.engine.interrupts import stop_requests
from jaxmsg.engine.sweep import Run
from jaxmsg.results.folder import RunFolder
from jaxmsg.results.manifest import Manifest
from jaxmsg.results.progress import Progress
from jaxmsg.results.records import References
from jaxmsg.results.tracking import Tracker

if TYPE_CHECKING:
    from jaxmsg.results.results import Results

log = logging.getLogger(__name__)


def run_sweep(
    folder: RunFolder, manifest: Manifest, runs: Sequence[Run], save_seconds: float, shown: bool
) -> "Results":
    """Raises Interrupted if it was stopped, and saved, first."""
    hardware = Hardware.detect(manifest.deterministic, manifest.runs_per_device)
    driver = Driver(runs, folder.checkpoints, hardware, save_seconds)
    known = functools.cache(lambda setting: references(runs[setting * len(manifest.seeds)].trainer))
    progress = Progress(sum(run.env_steps for run in runs), driver.env_steps_done, shown and hosts.leads())
    tracker = Tracker(manifest, folder.path) if manifest.wandb and hosts.leads() else None

    def report(event: Compiled | Advanced) -> None:
        progress(event)
        for snapshot in event.snapshots if tracker and isinstance(event, Advanced) else []:
            finished = snapshot.done == runs[snapshot.number].trainer.updates
            tracker.send(snapshot, known(manifest.runs[snapshot.number].setting) if finished else None)  # type: ignore[union-attr]

    try:
        with stop_requests() as stop, contextlib.closing(progress):
            if not driver.train(stop, report):
                raise Interrupted
        # Imported late: pandas, SciPy and matplotlib would delay the start of training by seconds.
        from jaxmsg.results.results import Results
        from jaxmsg.results.saving import save_results

        with hosts.together():
            if hosts.leads():
                by_setting = [known(setting) for setting in range(len(manifest.settings))]
                save_results(folder, manifest, driver.finished, by_setting, driver.seconds)
        return Results(folder.path)
    finally:
        if tracker:
            tracker.close()


def references(trainer: Trainer) -> References:
    try:
        returns = trainer.reference_returns()
    except RuntimeError as error:  # a solver's failure must not cost the results of training
        log.warning("No optimum is shown: %s", error)
        returns = None
    return References(returns, trainer.pictures(), trainer.milestones())
