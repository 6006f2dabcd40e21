"""Weights & Biases: one wandb run for each seed and setting. No failure here stops training."""

import hashlib
import logging
import os
import queue
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from jaxmsg.engine.checkpoints import Snapshot
from jaxmsg.results import records
from jaxmsg.results.manifest import Manifest

log = logging.getLogger(__name__)
DEFAULT_PROJECT = "jaxmsg"
# Each live run holds file descriptors; the rest of a wide wave is sent as it finishes.
_MOST_LIVE_RUNS = 64
_PATIENCE_SECONDS = 60
_PICTURE_PIXELS = 192


class Uploader:
    """Sends snapshots of runs, each holding the whole curve so far."""

    def __init__(self, manifest: Manifest, folder: Path) -> None:
        self._manifest, self._folder = manifest, folder.absolute()
        self._live: dict[int, tuple[Any, int]] = {}

    def send(self, snapshot: Snapshot, references: records.References | None) -> None:
        """`references` comes with a run's last snapshot, and only with that."""
        if snapshot.number not in self._live and references is None and len(self._live) >= _MOST_LIVE_RUNS:
            return
        run, sent = self._live.get(snapshot.number) or (self._open(snapshot.number), 0)
        curve = records.curve(self._manifest, snapshot)
        points = len(curve["update"])
        for point in range(sent, points):
            row = {name: column[point].item() for name, column in curve.items()}
            if references is not None and point == points - 1:
                row |= _pictures(snapshot, references)
            run.log(row, step=int(curve["update"][point]), commit=True)
        self._live[snapshot.number] = run, points
        if references is not None:
            final = records.final_metrics(self._manifest, snapshot, references)
            run.summary.update(final | {"status": records.status(snapshot)})
            del self._live[snapshot.number]
            run.finish()

    def abandon(self) -> None:
        for run, _ in self._live.values():
            run.finish(exit_code=1)
        self._live.clear()

    def _open(self, number: int) -> Any:
        # Read at import: wandb would otherwise report its own errors to a third party, even offline.
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        manifest = self._manifest
        label = manifest.runs[number]
        setting = manifest.settings[label.setting]
        swept = "".join(f", {key}={value}" for key, value in manifest.swept_values(label.setting).items())
        config = _nested(setting.values.items()) | {
            "game_name": manifest.game.name,
            "method": setting.method,
            "setting": setting.method + swept,
            "seed": label.seed,
        }
        return wandb.init(
            project=os.environ.get("WANDB_PROJECT", DEFAULT_PROJECT),
            dir=os.environ.get("WANDB_DIR", self._folder),
            # The same run of the same folder always has the same id, so sending again adds no twin.
            id=hashlib.sha256(f"{manifest.id}/{label.name}".encode()).hexdigest()[:16],
            resume=None if os.environ.get("WANDB_MODE") in ("offline", "dryrun", "disabled") else "allow",
            name=label.name,
            group=f"{self._folder.name}: {config['setting']}"[-128:],
            job_type=setting.method,
            config=config,
            reinit="create_new",
            # Only results are sent: no code, console output, package list or system metrics.
            settings=wandb.Settings(
                silent=True,
                console="off",
                save_code=False,
                disable_git=True,
                x_disable_meta=True,
                x_disable_stats=True,
                x_disable_machine_info=True,
                x_save_requirements=False,
            ),
        )


class Tracker:
    """An uploader on its own thread, so that a slow network never holds up training."""

    def __init__(self, manifest: Manifest, folder: Path) -> None:
        self._uploader, self._folder = Uploader(manifest, folder), folder
        self._queue: queue.SimpleQueue[tuple[Snapshot, records.References | None] | None] = (
            queue.SimpleQueue()
        )
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def send(self, snapshot: Snapshot, references: records.References | None) -> None:
        if self._thread.is_alive():
            drawn = [picture.table for picture in references.pictures] if references else []
            self._queue.put(
                (snapshot._replace(policies={name: snapshot.policies[name] for name in drawn}), references)
            )

    def close(self) -> None:
        """Wait for as long as the backlog keeps shrinking."""
        self._queue.put(None)
        backlog = None
        while self._thread.is_alive() and backlog != self._queue.qsize():
            backlog = self._queue.qsize()
            self._thread.join(_PATIENCE_SECONDS)
        if self._thread.is_alive():
            self._warn("it stopped answering")

    def _work(self) -> None:
        try:
            while (item := self._queue.get()) is not None:
                self._uploader.send(*item)
            self._uploader.abandon()
        except Exception as error:
            self._warn(str(error))

    def _warn(self, reason: str) -> None:
        log.warning(
            "wandb failed: %s. Local results are whole; `jaxmsg sync` sends them later.", reason.rstrip(".")
        )


def _nested(values: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """wandb reads a dot as nesting, and cannot group by a flat key that has one."""
    tree: dict[str, Any] = {}
    for key, value in values:
        *groups, name = key.split(".")
        branch = tree
        for group in groups:
            branch = branch.setdefault(group, {})
        branch[name] = "auto" if value is None else value
    return tree


def _pictures(snapshot: Snapshot, references: records.References) -> dict[str, Any]:
    """Bare heatmaps with captions: a labelled figure for each run would cost more than its training."""
    import wandb
    from PIL import Image, ImageOps

    images = {}
    for picture in references.pictures if snapshot.finite else []:
        grey = Image.fromarray(np.uint8(255 * np.nan_to_num(snapshot.policies[picture.table]).clip(0, 1)))
        image = ImageOps.colorize(grey, "white", "navy").resize(
            (_PICTURE_PIXELS,) * 2, Image.Resampling.NEAREST
        )
        caption = f"{picture.title} (rows: {picture.rows}; columns: {picture.columns}; dark is 1)"
        images[f"scheme/{picture.table}"] = wandb.Image(image, caption=caption)
    return images
