"""Feature vectors in classes: synthetic, or from any source that a user names."""

import csv
import io
import unicodedata
import zipfile
from pathlib import Path

import numpy as np

from jaxmsg import documents
from jaxmsg.data.examples import Examples
from jaxmsg.data.idx import idx_files, read_idx_folder
from jaxmsg.errors import InputError, blame

_TRAINING, _HELD_OUT = 200, 100


def synthetic_entities(classes: int, features: int, spread: float) -> Examples:
    """Normal noise around standard-normal prototypes. The data is the same for every seed."""
    draws, members = np.random.RandomState(0), _TRAINING + _HELD_OUT
    rows = draws.normal(size=(classes, 1, features)) + spread * draws.normal(
        size=(classes, members, features)
    )
    labels, place = np.divmod(np.arange(classes * members), members)
    # Rounded, so that the checksum does not hang on a platform's last digit.
    return Examples.of(rows.reshape(-1, features).round(3).astype(np.float32), labels, place >= _TRAINING)


def read_entities(source: str) -> tuple[str, Examples]:
    """The source's full name, and its entities."""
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
        rows, labels, held_out = _read_arrays(path) if text is None else _read_table(text)
        if not np.isfinite(rows).all():
            raise InputError(
                f"example {np.isfinite(rows).all(axis=1).argmin() + 1} has a missing or infinite value"
            )
        return str(path), Examples.of(rows, labels, held_out)


def _read_arrays(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    if not zipfile.is_zipfile(path):
        raise InputError("damaged: expected what numpy.savez writes")
    with np.load(path) as saved:
        arrays = documents.unique_keys(saved.items())
    rows, labels, held_out = (arrays.get(name) for name in ("features", "labels", "held_out"))
    if rows is None or labels is None or rows.ndim != 2 or not rows.size or labels.shape != rows.shape[:1]:
        raise InputError("expected the arrays features [N, D] and labels [N]")
    if held_out is not None and (held_out.shape != labels.shape or not np.isin(held_out, (0, 1)).all()):
        raise InputError("held_out must have a bool for each label")
    return rows.astype(np.float32), labels, None if held_out is None else held_out.astype(bool)


def _read_table(text: str) -> tuple[np.ndarray, np.ndarray, None]:
    lines = [
        cells
        for cells in csv.reader(io.StringIO(unicodedata.normalize("NFC", text)))
        if "".join(cells).strip()
    ]
    header = [name.strip().lower() for name in lines[0]] if lines else []
    if header.count("label") != 1 or len(header) < 2 or len(lines) < 2:
        raise InputError("expected commas between columns, and a header with one column called label")
    # As pandas writes its index. Read as a feature, it would give the class away in a sorted file.
    features = [column for column, name in enumerate(header) if name not in ("label", "")]
    rows = np.empty((len(lines) - 1, len(features)), np.float32)
    for number, cells in enumerate(lines[1:]):
        try:
            if len(cells) != len(header):
                raise ValueError(f"it has {len(cells)} columns, and the header has {len(header)}")
            rows[number] = [float(cells[column]) for column in features]
        except ValueError as error:
            raise InputError(f"example {number + 1}: {error}") from None
    labels = np.array([cells[header.index("label")].strip() for cells in lines[1:]])
    names = np.unique(labels)
    if len(np.unique(np.char.lower(names))) < len(names) or "" in names:
        raise InputError(f"a label is empty, or differs from another only in case: {', '.join(names[:20])}")
    return rows, labels, None
