"""A folder with one subfolder of images for each class, encoded once."""

import io
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps
from tqdm.auto import tqdm

from jaxmsg.core.errors import InputError, blame
from jaxmsg.core.files import cache_folder, write_whole
from jaxmsg.data import resnet
from jaxmsg.data.examples import Examples, checksum

_READ = {
    ".jpg",
    ".jpeg",
    ".jpe",
    ".jfif",
    ".png",
    ".bmp",
    ".gif",
    ".webp",
    ".avif",
    ".tif",
    ".tiff",
    ".ppm",
    ".pgm",
}
_REFUSED = {".heic", ".heif", ".jxl", ".dng", ".cr2", ".nef", ".arw"}  # skipping these would lose photos
_IMAGES_AT_ONCE = 8
_PREPARATION = 2  # the cache's version; raise it whenever the output of `prepared` changes
_BIT_DEPTHS = (*range(8, 31, 2), 31, 32)
_DIMMEST = 1 / 8  # if the brightest pixel is under this share of white, the guessed scale is wrong


def read_image_folder(folder: Path) -> Examples:
    """Features are cached by an image's content, so a renamed or grown folder costs only its new images."""
    paths = _image_paths(folder)
    # A second copy of a picture could land on the other side of the split, and leak into the scores.
    found = {(path.relative_to(folder).parts[0], checksum(path.read_bytes())): path for path in paths}
    paths, labels, digests = (
        list(found.values()),
        [label for label, _ in found],
        [digest for _, digest in found],
    )
    with blame(str(folder)):
        examples = Examples.of(np.array(digests, "S16").view(np.uint8).reshape(-1, 16), labels)
    store = cache_folder() / "features" / f"{resnet.MODEL.replace('/', '-')}-{_PREPARATION}"
    features = {digest: _cached(store / digest) for digest in digests}
    if new := {digest: path for digest, path in zip(digests, paths, strict=True) if features[digest] is None}:
        features |= _encode(new, store)
    return examples._replace(rows=np.array([features[digest] for digest in digests]))


def prepared(path: Path) -> np.ndarray:
    """Upright and in RGB, centred on a white square of the encoder's size: [side, side, 3] from 0 to 1."""
    try:
        with Image.open(io.BytesIO(path.read_bytes())) as opened:
            opened.draft("RGB", (2 * resnet.SIDE,) * 2)
            sixteen_bits = any(re.search(";16[BLN]", str(tile[3])) for tile in opened.tile)
            unsigned = opened.format == "TIFF" and opened.getexif().get(ExifTags.Base.SampleFormat, 1) == 1
            image = ImageOps.exif_transpose(opened)
        if deep_grey := image.mode.startswith(("I", "F")):  # which `convert` would clip at 255
            values = np.asarray(image)  # Pillow holds unsigned 32-bit numbers as signed ones
            image = Image.fromarray(_eight_bits(values.astype(np.uint32) if unsigned else values))
        image = image.convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise InputError(f"{path} is not a readable image; repair it or move it away") from None
    # Of 16-bit colour, Pillow keeps only the upper byte.
    if sixteen_bits and not deep_grey and 0 < np.asarray(image)[..., :3].max() < 16:
        raise InputError(f"{path} has colour in at most 12 of its 16 bits; convert it to 8 bits")
    flat = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    return (
        np.asarray(ImageOps.pad(flat, (resnet.SIDE,) * 2, Image.Resampling.BICUBIC, "white"), np.float32)
        / 255
    )


def _eight_bits(values: np.ndarray) -> np.ndarray:
    """Grey levels from 0 to 255. A file does not say which value is white, so its brightest pixel decides.

    Whole numbers get the smallest usual bit depth that holds them, and floats run to 1 or to 255.
    Values on no such scale are stretched from the least to the greatest.
    """
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    whites = (1, 255) if values.dtype.kind == "f" else (2**bits - 1 for bits in _BIT_DEPTHS)
    black, white = 0.0, next((float(white) for white in whites if high <= white), np.inf)
    if low < 0 or 0 < high < _DIMMEST * white:
        black, white = low if low < high else 0.0, high
    shares = np.nan_to_num((values.astype(np.float64) - black) / (white - black)).clip(0, 1)
    return (256 * shares).clip(0, 255).astype(np.uint8)


def _image_paths(folder: Path) -> list[Path]:
    def visible(path: Path) -> bool:
        return not any(
            part.startswith((".", "__MACOSX", "@eaDir")) for part in path.relative_to(folder).parts
        )

    classes = [path for path in sorted(folder.iterdir()) if path.is_dir() and visible(path)]
    files = [
        path for each in classes for path in sorted(each.rglob("*")) if visible(path) and not path.is_dir()
    ]
    for path in files:
        if path.suffix.lower() in _REFUSED:
            raise InputError(f"{path} is not a readable image; convert it to JPEG or PNG")
    images = [path for path in files if path.suffix.lower() in _READ]
    found = {path.relative_to(folder).parts[0] for path in images}
    if not found:
        raise InputError(
            f"{folder} has no classes: expected IDX files, or one subfolder of images for each class"
        )
    if {name.lower() for name in found} <= {"train", "training", "val", "valid", "validation", "test"}:
        raise InputError(
            f"{folder} holds splits, not classes; name one of them, such as {folder / max(found)}"
        )
    return images


def _cached(path: Path) -> np.ndarray | None:
    whole = path.is_file() and path.stat().st_size == 4 * resnet.FEATURES
    return np.fromfile(path, "<f4") if whole else None


def _encode(paths: dict[str, Path], store: Path) -> dict[str, np.ndarray]:
    digests, features = list(paths), {}
    with ThreadPoolExecutor() as pool:
        # Decoding is far quicker than encoding, so a bad image is named before the long part.
        for _ in pool.map(lambda path: prepared(path).shape, paths.values()):
            pass
        weights = resnet.weights()
        with tqdm(desc="Encoding images", total=len(digests), unit=" images", leave=False) as bar:
            for first in range(0, len(digests), _IMAGES_AT_ONCE):
                batch = digests[first : first + _IMAGES_AT_ONCE]
                pixels = np.stack(list(pool.map(prepared, map(paths.get, batch))))  # type: ignore[arg-type]
                encoded = resnet.features(weights, np.resize(pixels, (_IMAGES_AT_ONCE, *pixels.shape[1:])))
                for digest, vector in zip(batch, np.asarray(encoded, "<f4"), strict=False):
                    features[digest] = vector
                    write_whole(store / digest, vector.tobytes())
                bar.update(len(batch))
    return features
