"""Snapshots of runs, and a folder of them that survives a crash at any moment."""

import hashlib
import logging
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxmsg.core.batching import row
from jaxmsg.core.errors import InputError
from jaxmsg.engine.orbax_errors import machine_fault, silence_repeats

log = logging.getLogger(__name__)
_RUNNING_KEPT = 2
_UNFINISHED = "unfinished"


class Snapshot(NamedTuple):
    """One run after `done` updates. `policies` is filled once it has finished."""

    number: int
    done: int
    finite: bool
    state: dict[str, np.ndarray]
    scores: dict[str, np.ndarray]
    training: dict[str, np.ndarray]
    policies: dict[str, np.ndarray]


def name_leaves(tree: Any) -> dict[str, Any]:
    """A pytree as a flat dict, so that a checkpoint opens without the classes that made it."""
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(tree)}


def fill_leaves(template: Any, named: dict[str, np.ndarray]) -> Any:
    if name_leaves(template).keys() != named.keys():
        raise InputError("the checkpoint holds a different kind of trainer than its settings describe")
    return jax.tree.map_with_path(lambda path, _: named[_name(path)], template)


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=":") or "value"


class Checkpoints:
    """Numbered parts, each written once and renamed into place.

    `N-finished` parts stay. Of the `N-running` parts the newest two stay, so a damaged one has an
    older one behind it. Each snapshot that is read goes through `upgrade`.
    """

    def __init__(self, folder: Path, upgrade: Callable[[Snapshot], Snapshot] = lambda same: same) -> None:
        self.folder, self._upgrade = folder.absolute(), upgrade

    def save(self, snapshots: Sequence[Snapshot], seconds: float, *, finished: bool) -> None:
        """Save runs of one group, with the sweep's training time so far."""
        tree = jax.tree.map(lambda *leaves: np.stack(leaves), *(snapshot._asdict() for snapshot in snapshots))
        tree["seconds"] = np.array([seconds])
        tree["digest"] = _digest(tree)
        serial = max((int(part.name.split("-")[0]) for part in self._parts("*")), default=0) + 1
        draft = self.folder / _UNFINISHED
        shutil.rmtree(draft, ignore_errors=True)
        try:
            draft.mkdir(parents=True)
            _checkpointer().save(draft / "part", tree)
            (draft / "part").rename(self.folder / f"{serial:06d}-{'finished' if finished else 'running'}")
        except (OSError, ValueError) as error:
            raise OSError(f"could not save a checkpoint: {machine_fault(error) or error}") from None
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        self.drop_running(keep=_RUNNING_KEPT)

    def drop_running(self, keep: int = 0) -> None:
        for part in self._parts("running")[::-1][keep:]:
            # Renamed first, so that a crash never leaves half a part under a part's name.
            shutil.rmtree(self.folder / _UNFINISHED, ignore_errors=True)
            shutil.rmtree(part.rename(self.folder / _UNFINISHED))

    def read(
        self, *, kinds: Sequence[str] = ("running", "finished"), set_aside: bool = False
    ) -> Iterator[tuple[list[Snapshot], float]]:
        """Each intact part, oldest first, with the training time at which it was saved."""
        for part in sorted(part for kind in kinds for part in self._parts(kind)):
            if (tree := _restore(part)) is None:
                log.warning("The checkpoint %s is damaged and was skipped; the others are still used.", part)
                if set_aside:
                    part.rename(part.with_name(f"{part.name}-damaged"))
                continue
            seconds = float(tree.pop("seconds")[0])
            yield (
                [self._upgrade(Snapshot(**row(tree, index))) for index in range(len(tree["number"]))],
                seconds,
            )

    def _parts(self, kind: str) -> list[Path]:
        # Not glob, to which a folder that cannot be read looks empty.
        parts = self.folder.iterdir() if self.folder.exists() else ()
        return sorted(part for part in parts if part.match(f"{'[0-9]' * 6}-{kind}"))


def _restore(part: Path) -> dict[str, Any] | None:
    """None if the part is damaged. A fault of the machine is an error, since the part may be intact."""
    checkpointer = _checkpointer()
    try:
        tree = checkpointer.restore(part)
        return tree if np.array_equal(tree.pop("digest"), _digest(tree)) else None
    except Exception as error:  # damage surfaces as any of a dozen errors, depending on the file
        fault = machine_fault(error) or _unreadable(part)
    if fault:
        raise OSError(f"could not read the checkpoint {part}: {fault}")
    return None


def _unreadable(path: Path) -> str | None:
    """Why some file here cannot be opened. Orbax reports some such files as missing."""
    try:
        if path.is_dir():
            return next(filter(None, map(_unreadable, path.iterdir())), None)
        path.open("rb").close()
    except OSError as error:
        return machine_fault(error)
    return None


def _digest(tree: Any) -> np.ndarray:
    digest = hashlib.sha256()
    for name, leaf in name_leaves(tree).items():
        digest.update(name.encode())
        digest.update(np.ravel(leaf).view(np.uint8).data)
    return np.frombuffer(digest.digest(), np.uint8)


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp  # slow to import, and not needed before training starts

    silence_repeats()
    # Parts hold whole host arrays and one process writes them, so no other takes part.
    rank = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=rank, active_processes={rank})
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)
