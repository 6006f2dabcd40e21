"""Folders of IDX files, as MNIST and Fashion-MNIST are distributed."""

import gzip
import math
import re
import zlib
from pathlib import Path

import numpy as np

from jaxmsg.core.errors import InputError, blame
from jaxmsg.data.examples import Examples

EXPECTED = (
    "an IDX folder holds train-images-idx3-ubyte and train-labels-idx1-ubyte, and may hold the same two "
    "for t10k; each can end in .gz"
)
_NAME = re.compile(r"(train|t10k)-(images|labels)[-.]idx[13]-ubyte(\.gz)?", re.IGNORECASE)


def idx_files(folder: Path) -> dict[tuple[str, str], Path]:
    """The folder's files by (split, images or labels). An unpacked file is preferred to its archive."""
    named = ((_NAME.fullmatch(path.name), path) for path in sorted(folder.iterdir(), reverse=True))
    return {(name[1].lower(), name[2].lower()): path for name, path in named if name and path.is_file()}


def read_idx_folder(folder: Path) -> Examples:
    """The t10k files are held out; without them, a fifth of each class is."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; {EXPECTED}")
    files, images, labels = idx_files(folder), [], []
    for split in ("train", "t10k") if any(split == "t10k" for split, _ in files) else ("train",):
        for content in ("images", "labels"):
            if (split, content) not in files:
                raise InputError(f"{folder} has no {split}-{content} file; {EXPECTED}")
        images.append(_read(files[split, "images"], 3))
        labels.append(_read(files[split, "labels"], 1))
        if len(images[-1]) != len(labels[-1]):
            raise InputError(
                f"{folder}: {split} has {len(images[-1]):,} images but {len(labels[-1]):,} labels"
            )
    if images[0].shape[1:] != images[-1].shape[1:]:
        raise InputError(f"{folder}: the train and t10k images differ in size")
    rows = np.concatenate(images).reshape(-1, images[0][0].size)
    held_out = np.arange(len(rows)) >= len(images[0]) if len(images) > 1 else None
    with blame(str(folder)):
        return Examples.of(rows, np.concatenate(labels), held_out)


def _read(path: Path, axes: int) -> np.ndarray:
    damaged = InputError(f"{path} is damaged: expected a whole IDX file of bytes with {axes} axes")
    try:
        content = path.read_bytes()
        content = gzip.decompress(content) if path.suffix.lower() == ".gz" else content
        magic, *shape = np.frombuffer(content, ">u4", axes + 1).tolist()
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError):
        raise damaged from None
    values = np.frombuffer(content, np.uint8, offset=4 * (axes + 1))
    if magic != 0x800 + axes or not 0 < len(values) == math.prod(shape):
        raise damaged
    return values.reshape(shape)
