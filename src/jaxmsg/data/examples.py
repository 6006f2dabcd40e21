"""Labelled examples, split for training and scoring, and the settings of a game that holds them."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.core.draws import below
from jaxmsg.core.errors import InputError
from jaxmsg.core.settings import Settings, setting

_ONE_HELD_OUT_IN = 5


class Examples(NamedTuple):
    """`rows` [N, D] with `labels` [N] that index `classes`. `checksum` identifies what was read."""

    rows: np.ndarray
    labels: np.ndarray
    held_out: np.ndarray
    classes: tuple[str, ...]
    checksum: str

    @classmethod
    def of(
        cls, rows: np.ndarray, names: Sequence[object] | np.ndarray, held_out: np.ndarray | None = None
    ) -> Self:
        """With no split given, a fifth of each class is held out: always the same rows, and at least one."""
        classes, labels = np.unique(np.asarray(names), return_inverse=True)
        if held_out is None:
            held_out, shuffler = np.zeros(len(labels), bool), np.random.RandomState(0)
            for members in class_members(labels):
                held_out[shuffler.permutation(members)[: max(1, len(members) // _ONE_HELD_OUT_IN)]] = True
        for part in (held_out, ~held_out):
            if len(lacking := np.setdiff1d(labels, labels[part])):
                raise InputError(
                    f"the class {str(classes[lacking[0]])!r} needs an example to train on and one to hold out"
                )
        digest = checksum(np.ascontiguousarray(rows).data, labels.astype(np.int32).data, held_out.data)
        return cls(rows, labels, held_out, tuple(map(str, classes)), digest)


def class_members(labels: np.ndarray) -> list[np.ndarray]:
    """The rows of each class, for labels that count from 0."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


def checksum(*contents: bytes | memoryview) -> str:
    digest = hashlib.sha256()
    for content in contents:
        digest.update(content)
    return digest.hexdigest()[:16]


class WithExamples(Settings):
    """`rows` are sorted by split and class; `firsts` and `counts` [2, classes] give each group's range."""

    data: str = ""
    checksum: str = setting("", "the data's checksum, set on reading; data that differs is then refused")
    rows: Array | None = None
    firsts: Array | None = None
    counts: Array | None = None
    _classes: tuple[str, ...] = ()
    _held_out: bool = False

    def holding(self, source: str, examples: Examples) -> Self:
        if self.checksum not in ("", examples.checksum):
            raise InputError(f"{source} is not the data that this run was trained on: its checksum differs")
        groups = examples.held_out * len(examples.classes) + examples.labels
        counts = np.bincount(groups)
        return self.replace(
            data=source,
            checksum=examples.checksum,
            rows=examples.rows[np.argsort(groups, kind="stable")],
            firsts=(np.cumsum(counts) - counts).reshape(2, -1).astype(np.int32),
            counts=counts.reshape(2, -1).astype(np.int32),
            _classes=examples.classes,
        )

    @property
    def class_names(self) -> tuple[str, ...]:
        return self._classes

    def held_out(self) -> Self:
        return self.replace(_held_out=True)

    def span(self, classes: Array) -> tuple[Array, Array]:
        """The first row and the number of rows of each of `classes`, in the split in use."""
        split = int(self._held_out)
        return jnp.asarray(self.firsts)[split, classes], jnp.asarray(self.counts)[split, classes]

    def member(self, classes: Array, uniform: Array) -> Array:
        """A random row of each of `classes`."""
        first, count = self.span(classes)
        return first + below(uniform, count)

    def example(self, row: Array) -> Array:
        return jnp.asarray(self.rows)[row].astype(jnp.float32)
