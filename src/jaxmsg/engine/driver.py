"""The host's side of training: waves of runs, in short blocks, with checkpoints in between."""

import itertools
import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxmsg.core.batching import row
from jaxmsg.engine.checkpoints import Checkpoints, Snapshot, fill_leaves, name_leaves
from jaxmsg.engine.hardware import Hardware, compile_to_fit
from jaxmsg.engine.hosts import agree, fetch, leads, together
from jaxmsg.engine.loop import Carry, evaluation_marks
from jaxmsg.engine.program import OutOfMemory, Program, watching_memory
from jaxmsg.engine.sweep import Run, groups

log = logging.getLogger(__name__)
_BLOCK_SECONDS = 1.0
_MOST_UNSAVED_BYTES = 2**27


class Compiled(NamedTuple):
    runs: int
    devices: Sequence[Any]
    width: int
    seconds: float


class Advanced(NamedTuple):
    """A block has ended. `snapshots` holds the wave's curves so far, and no states."""

    env_steps: int
    snapshots: list[Snapshot]


class Driver:
    """Trains what the checkpoints lack of `runs`. Every process of a job runs it in step."""

    def __init__(
        self,
        runs: Sequence[Run],
        checkpoints: Checkpoints,
        hardware: Hardware,
        save_seconds: float,
    ) -> None:
        self._runs, self._checkpoints, self._hardware = runs, checkpoints, hardware
        self._save_seconds = save_seconds
        self._unsaved: list[Snapshot] = []
        self._running: dict[int, Snapshot] = {}
        self.finished: dict[int, Snapshot] = {}  # curves only
        self.seconds, self._block, self._unsaved_steps = 0.0, 1, 0
        for snapshots, self.seconds in checkpoints.read(set_aside=leads()):
            for snapshot in snapshots:
                if snapshot.done == runs[snapshot.number].trainer.updates:
                    self.finished[snapshot.number] = snapshot._replace(state={}, policies={})
                else:
                    self._running[snapshot.number] = snapshot
        self._clock = self._saved_at = time.monotonic()

    @property
    def env_steps_done(self) -> int:
        snapshots = (self._running | self.finished).values()
        return sum(int(each.done) * self._runs[each.number].trainer.steps_per_update for each in snapshots)

    def train(self, stop: threading.Event, report: Callable[[Compiled | Advanced], None]) -> bool:
        """Train until every run has finished (True) or `stop` is set (False), and save."""
        if not all(self._train_group(group, stop, report) for group in groups(self._runs)):
            return False
        if leads():
            self._checkpoints.drop_running()
        return True

    def _train_group(
        self, group: list[Run], stop: threading.Event, report: Callable[[Compiled | Advanced], None]
    ) -> bool:
        """A wave that runs out of memory goes back to its last checkpoint, and on in narrower waves."""
        program = None
        while left := [run for run in group if run.number not in self.finished]:
            started = time.monotonic()
            # Sized for the finished runs too, so that a resumed sweep rounds as an unbroken one does.
            program = compile_to_fit(group, self._hardware, too_wide=program)
            self._clock = self._saved_at = time.monotonic()
            report(Compiled(len(left), program.devices, program.width, self._clock - started))
            self._block = 1
            try:
                for wave, done in self._waves(left, program.width):
                    if not self._train_wave(program, left, wave, done, stop, report):
                        return False
            except OutOfMemory:
                if leads():
                    log.warning("Ran out of memory with %d runs at a time, so trying fewer.", program.width)
                report(Advanced(-self._unsaved_steps, []))
                self._count_time()
            self._save_finished()
        return True

    def _waves(self, group: list[Run], width: int) -> Iterator[tuple[list[Run], int]]:
        def done(run: Run) -> int:
            return int(self._running[run.number].done) if run.number in self._running else 0

        for updates, level in itertools.groupby(sorted(group, key=done, reverse=True), done):
            runs = list(level)
            yield from ((runs[first : first + width], updates) for first in range(0, len(runs), width))

    def _train_wave(
        self,
        program: Program,
        group: list[Run],
        wave: list[Run],
        done: int,
        stop: threading.Event,
        report: Callable[[Advanced], None],
    ) -> bool:
        trainer, self._unsaved_steps = wave[0].trainer, 0
        marks = evaluation_marks(trainer.updates, trainer.evaluations).astype(np.int32)
        marks = np.pad(marks, (0, trainer.evaluations + 1 - len(marks)), constant_values=trainer.updates + 1)
        with watching_memory():
            trainers = program.place_trainers([run.trainer for run in wave])
            if done:
                carry = program.place([_carry(program, self._running[run.number]) for run in wave])
            else:
                carry = program.start(trainers, program.place([np.uint32(run.seed) for run in wave]))
            jax.block_until_ready(carry)

        while done < trainer.updates:
            unsaved_seconds = time.monotonic() - self._saved_at
            stopping, due, block = agree(stop.is_set(), unsaved_seconds > self._save_seconds, self._block)
            if stopping or due:
                self._save_finished()
                if done:
                    self._save_running(_snapshots(wave, done, carry, {}), group)
            if stopping:
                return False

            until, started = min(done + block, trainer.updates), time.monotonic()
            with watching_memory():
                carry = program.advance(trainers, carry, marks, np.int32(done), np.int32(until))
                jax.block_until_ready(carry)
            self._block = int(np.clip((until - done) * _BLOCK_SECONDS / (time.monotonic() - started), 1, 1e8))
            steps, done = (until - done) * trainer.steps_per_update * len(wave), until
            if done < trainer.updates:
                self._unsaved_steps += steps
                report(Advanced(steps, _snapshots(wave, done, carry._replace(state=None), {})))

        with watching_memory():
            policies = jax.block_until_ready(program.finish(trainers, carry))
        snapshots = _snapshots(wave, done, carry, policies)
        for run in wave:
            self._running.pop(run.number, None)
        self._unsaved += snapshots
        self.finished |= {each.number: each._replace(state={}, policies={}) for each in snapshots}
        report(Advanced(steps, [each._replace(state={}) for each in snapshots]))
        size = sum(np.asarray(leaf).nbytes for leaf in jax.tree.leaves(snapshots[0]))
        if size * len(self._unsaved) > _MOST_UNSAVED_BYTES:
            self._save_finished()
        return True

    def _save_finished(self) -> None:
        if self._unsaved:
            self._save(self._unsaved, finished=True)
            self._unsaved = []

    def _save_running(self, snapshots: list[Snapshot], group: list[Run]) -> None:
        """Runs that wait half trained are saved again, since only the newest parts are kept."""
        self._running |= {snapshot.number: snapshot for snapshot in snapshots}
        self._save(
            [self._running[run.number] for run in group if run.number in self._running], finished=False
        )
        self._unsaved_steps = 0

    def _count_time(self) -> None:
        now = time.monotonic()
        self.seconds += now - self._clock
        self._clock = now

    def _save(self, snapshots: list[Snapshot], *, finished: bool) -> None:
        self._count_time()
        with together():
            if leads():
                self._checkpoints.save(snapshots, self.seconds, finished=finished)
        self._saved_at = time.monotonic()


def _snapshots(wave: list[Run], done: int, carry: Carry, policies: dict[str, Any]) -> list[Snapshot]:
    curves = jax.tree.map(np.array, fetch((carry.finite, carry.scores, carry.training)))
    state, policies = fetch((name_leaves(carry.state), policies))
    tables = (curves[0], state, *curves[1:], policies)
    return [Snapshot(run.number, done, *row(tables, index)) for index, run in enumerate(wave)]


def _carry(program: Program, snapshot: Snapshot) -> Carry:
    state = fill_leaves(program.carry_shape.state, snapshot.state)
    return Carry(state, snapshot.scores, snapshot.training, np.asarray(snapshot.finite))  # type: ignore[arg-type]
