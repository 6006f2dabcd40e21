"""Feature vectors in classes: synthetic, or from any source that a user names."""

import contextlib
import re
import zipfile
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path

import numpy as np

from jaxmsg.core import documents
from jaxmsg.core.errors import InputError, blame
from jaxmsg.data.examples import Examples
from jaxmsg.data.idx import idx_files, read_idx_folder
from jaxmsg.data.tables import Table, number

_TRAINING, _HELD_OUT = 200, 100


def synthetic_entities(classes: int, features: int, spread: float) -> Examples:
    """Normal noise around standard-normal prototypes. The data is the same for every seed."""
    draws, members = np.random.RandomState(0), _TRAINING + _HELD_OUT
    rows = draws.normal(size=(classes, 1, features)) + spread * draws.normal(
        size=(classes, members, features)
    )
    labels, place = np.divmod(np.arange(classes * members), members)
    # Rounded, so that the checksum does not depend on a platform's last digit.
    return Examples.of(rows.reshape(-1, features).round(3).astype(np.float32), labels, place >= _TRAINING)


def read_entities(source: str, trained_on: str = "") -> tuple[str, Examples]:
    """The source's full name, and its entities. `trained_on` is the checksum that a run folder has."""
    path = Path(source).expanduser().resolve()
    if path.is_dir() and idx_files(path):
        return str(path), read_idx_folder(path)
    if path.is_dir():
        from jaxmsg.data.images import read_image_folder

        return str(path), read_image_folder(path)
    if not path.is_file() or path.suffix.lower() not in (".npz", ".csv"):
        raise InputError(
            f"game.data={source}: expected synthetic, a .npz or .csv file of features, an IDX folder, "
            "or a folder with one subfolder of images for each class"
            + "; nothing is there"
            * (not path.exists())
        )
    text = documents.text(path) if path.suffix.lower() == ".csv" else None
    with blame(str(path)):
        if text is None:
            return str(path), _read_arrays(path, trained_on)
        return str(path), _read_table(Table.parse(text), trained_on)


def _read_arrays(path: Path, trained_on: str) -> Examples:
    if not zipfile.is_zipfile(path):
        raise InputError("damaged: expected what numpy.savez writes")
    with np.load(path) as saved:
        arrays = documents.unique_keys(saved.items())
    rows, labels, held_out = (arrays.get(name) for name in ("features", "labels", "held_out"))
    if rows is None or labels is None or rows.ndim != 2 or not rows.size or labels.shape != rows.shape[:1]:
        raise InputError("expected the arrays features [N, D] and labels [N]")
    if held_out is not None and (held_out.shape != labels.shape or not np.isin(held_out, (0, 1)).all()):
        raise InputError("held_out must have a bool for each label")
    held_out = None if held_out is None else held_out.astype(bool)
    if trained_on and (literal := _examples(rows, labels, held_out)).checksum == trained_on:
        return literal
    if labels.dtype.kind == "f" and np.isnan(labels).any():
        raise InputError(f"example {np.isnan(labels).argmax() + 1} has no label")
    if labels.dtype.kind in "SU":
        labels = _class_names(np.char.decode(labels, "utf-8") if labels.dtype.kind == "S" else labels)
    return _examples(rows, labels, held_out)


def _read_table(table: Table, trained_on: str) -> Examples:
    # A run folder of version 0.1 took every named column for a feature, and every spelling for a class.
    with contextlib.suppress(ValueError):
        if trained_on:
            literal = _examples(np.column_stack([table.numbers(each) for each in table.named]), table.labels)
            if literal.checksum == trained_on:
                return literal
    labels = _class_names(table.labels)
    if "" in labels:
        raise InputError(f"line {table.lines[(labels == '').argmax()]} has no label")
    _require_distinct(labels, str.lower, "differ only in case")
    return _examples(table.features(labels), labels, table.held_out())


def _class_names(labels: np.ndarray) -> np.ndarray:
    """1.0 is 1. Other spellings of a number, such as 01 or 1.10, may be codes of different classes."""
    spellings, places = np.unique(labels, return_inverse=True)
    names = np.array([re.sub(r"^(-?\d+)\.0*$", r"\1", spelling.strip()) for spelling in spellings])
    _require_distinct(
        names, lambda name: name if number(name) is None else Decimal(name), "are the same number"
    )
    return names[places]


def _require_distinct(labels: np.ndarray, meaning: Callable[[str], object], likeness: str) -> None:
    seen: dict[object, str] = {}
    for name in np.unique(labels).tolist():
        if (other := seen.setdefault(meaning(name), name)) != name:
            raise InputError(
                f"the labels {other!r} and {name!r} {likeness}; spell them alike, or rename one of them"
            )


def _examples(rows: np.ndarray, labels: np.ndarray, held_out: np.ndarray | None = None) -> Examples:
    with np.errstate(over="ignore"):
        rows = rows.astype(np.float32)
    if not (finite := np.isfinite(rows).all(axis=1)).all():
        raise InputError(f"example {finite.argmin() + 1} has a missing or infinite value")
    return Examples.of(rows, labels, held_out)
