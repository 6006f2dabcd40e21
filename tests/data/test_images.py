import os
import struct
import zlib
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image

from jaxmsg import InputError
from jaxmsg.data import images, resnet
from jaxmsg.data.examples import checksum

STAMPS = Path("/usr/share/tuxpaint/stamps")


@pytest.fixture
def encoded(monkeypatch, tmp_path):
    """Stands in for the encoder with each image's mean colour, and counts the calls."""
    calls = []

    def features(_, pixels):
        calls.append(len(pixels))
        return np.resize(pixels.mean(axis=(1, 2)).T, (resnet.FEATURES, len(pixels))).T

    monkeypatch.setenv("JAXMSG_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(resnet, "weights", dict)
    monkeypatch.setattr(resnet, "features", features)
    return calls


@pytest.fixture
def album(tmp_path):
    pictures = {
        "cats/a.JPG": Image.new("RGB", (30, 30), "red"),
        "cats/b.png": Image.new("L", (30, 30), 51),
        "cats/older/c.PNG": Image.new("RGBA", (30, 30), (0, 0, 0, 0)),
        "dogs/d.tiff": Image.fromarray(np.full((30, 30), 0x6600, np.uint16)),
        "dogs/e.gif": Image.new("RGB", (60, 30), "black"),
        ".thumbnails/f.png": Image.new("RGB", (30, 30)),
    }
    for name, picture in pictures.items():
        (tmp_path / "album" / name).parent.mkdir(parents=True, exist_ok=True)
        picture.save(tmp_path / "album" / name)
    for name in ("cats/._a.JPG", "cats/notes.txt", "dogs/Thumbs.db", "README.md"):
        (tmp_path / "album" / name).write_text("not an image")
    return tmp_path / "album"


def test_a_folder_as_people_keep_it(album, encoded):
    examples = images.read_image_folder(album)
    assert (examples.classes, examples.labels.tolist()) == (("cats", "dogs"), [0, 0, 0, 1, 1])
    expected = [[1, 0, 0], [0.2] * 3, [1] * 3, [0.4] * 3, [0.5] * 3]
    np.testing.assert_allclose(examples.rows[:, :3], expected, atol=0.01)


def test_an_image_is_encoded_once_and_a_copy_counts_once(album, encoded):
    first = images.read_image_folder(album)
    (album / "cats/copy.png").write_bytes((album / "cats/b.png").read_bytes())
    again = images.read_image_folder(album.rename(album.with_name("moved")))
    assert len(encoded) == 1
    np.testing.assert_array_equal(again.rows, first.rows)


def test_an_unreadable_image_is_named_before_any_is_encoded(album, encoded):
    (album / "dogs/torn.jpg").write_bytes((album / "cats/a.JPG").read_bytes()[:300])
    with pytest.raises(InputError, match=r"torn\.jpg is not a readable image"):
        images.read_image_folder(album)
    with pytest.raises(InputError, match="dogs has no classes"):
        images.read_image_folder(album / "dogs")
    assert not encoded


RAMP = np.tile(np.linspace(0, 1, resnet.SIDE), (resnet.SIDE, 1))


@pytest.mark.parametrize(
    ("name", "kind", "black", "white"),
    [
        *(("a.png", np.uint16, 0, 2**bits - 1) for bits in (8, 10, 12, 16)),
        *(("a.tif", np.int32, 0, 2**bits - 1) for bits in (8, 12, 16, 24, 31)),
        *(("a.tif", np.float32, 0, white) for white in (1e-3, 1, 3, 255, 4095)),
        ("a.tif", ">u2", 0, 4095),
        ("a.tif", np.int32, -1000, 3000),
        ("a.tif", np.float32, -1, 1),
    ],
)
def test_deep_grey_looks_like_its_8_bit_copy(name, kind, black, white):
    Image.fromarray((black + RAMP * (white - black)).astype(kind)).save(name)
    np.testing.assert_allclose(images.prepared(Path(name))[..., 0], RAMP, atol=0.01)


def test_a_dim_float_picture_stays_dim_and_a_missing_pixel_is_black():
    Image.fromarray(np.where(RAMP < 1, RAMP / 2, np.nan).astype(np.float32)).save("a.tif")
    np.testing.assert_allclose(images.prepared(Path("a.tif"))[..., 0], RAMP / 2 * (RAMP < 1), atol=0.01)


def test_16_bit_colour_is_refused_if_it_would_be_black():
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    def red_pixel(level):
        header, row = struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0), struct.pack(">BHHH", 0, level, 0, 0)
        chunks = map(chunk, (b"IHDR" + header, b"IDAT" + zlib.compress(row), b"IEND"))
        Path("a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
        return images.prepared(Path("a.png"))[0, 0].tolist()

    assert red_pixel(65535) == [1, 0, 0]
    with pytest.raises(InputError, match="12 of its 16 bits"):
        red_pixel(4095)


def test_features_that_an_earlier_version_cached_are_not_used(album, encoded, tmp_path):
    (store := tmp_path / "cache/features/timm-resnet18.a1_in1k").mkdir(parents=True)
    (store / checksum((album / "dogs/d.tiff").read_bytes())).write_bytes(bytes(4 * resnet.FEATURES))
    assert images.read_image_folder(album).rows[3, 0] == pytest.approx(0.4, abs=0.01)


@pytest.mark.skipif(
    not os.environ.get("JAXMSG_TEST_ENCODER"), reason="downloads the encoder; see docs/referential.md"
)
def test_the_real_encoder_names_photographs():
    known = {"zebra": 340, "banana": 954, "strawberry": 949, "pineapple": 953, "lemon": 951, "broccoli": 937}
    paths = [
        next(p for p in sorted(STAMPS.rglob(f"{name}.png")) if "cartoon" not in str(p)) for name in known
    ]
    weights = resnet.weights()
    features = resnet.features(weights, np.stack([images.prepared(path) for path in paths]))
    chances = jax.nn.softmax(features @ weights["fc.weight"].T + weights["fc.bias"])
    assert chances.argmax(axis=1).tolist() == list(known.values())
    assert chances.max(axis=1).min() > 0.9
