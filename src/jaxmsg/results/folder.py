"""The files of a run folder, each written whole or not at all, by one process at a time."""

import contextlib
import functools
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from jaxmsg.core.errors import InputError
from jaxmsg.engine.checkpoints import Checkpoints, Snapshot
from jaxmsg.results.manifest import FORMAT, Manifest
from jaxmsg.results.migrations import upgraded, upgraded_scores


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.config = self.path / "config.json"
        self.references = self.path / "references.json"
        self.curves = self.path / "curves.csv"
        self.picture = self.path / "curves.png"
        self.summary = self.path / "summary.csv"  # written last, so it marks a finished sweep
        self.teachers = self.path / "teachers"
        self.checkpoints = Checkpoints(self.path / "checkpoint", self._upgraded)

    def require_unused(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file, not a folder")
        ours = (
            self.config,
            self.references,
            self.curves,
            self.picture,
            self.summary,
            self.teachers,
            self.checkpoints.folder,
        )
        if taken := [path.name for path in ours if path.exists()]:
            raise InputError(
                f"{self.path} already holds a run ({taken[0]}); choose another folder, or resume it"
            )

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The system drops the lock when its process dies, so a crash leaves nothing to clear."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"another process is writing {self.path}") from None
        with held:
            yield

    def manifest(self) -> Manifest:
        if not self.config.is_file():
            raise InputError(f"{self.path} is not a run folder: it has no config.json")
        document = self.read_json(self.config)
        if isinstance(document, dict) and isinstance(saved := document.get("format"), int) and saved > FORMAT:
            raise InputError(f"{self.path} has format {saved}, from a newer jaxmsg; upgrade to open it")
        try:
            return upgraded(Manifest.model_validate(document))
        except ValueError:
            raise InputError(f"{self.config} is damaged, or was not written by jaxmsg") from None

    @functools.cached_property
    def _manifest(self) -> Manifest:
        return self.manifest()

    def _upgraded(self, snapshot: Snapshot) -> Snapshot:
        setting = self._manifest.settings[self._manifest.runs[snapshot.number].setting]
        return snapshot._replace(scores=upgraded_scores(setting, snapshot.scores))

    @staticmethod
    def read_json(path: Path) -> Any:
        try:
            return json.loads(path.read_bytes())
        except ValueError:
            raise InputError(f"{path} is damaged: it is not JSON") from None
