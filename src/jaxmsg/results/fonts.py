"""Fonts for labels in scripts that the default font lacks."""

import contextlib
import functools
import logging
import warnings
from collections.abc import Iterator

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

log = logging.getLogger(__name__)


@contextlib.contextmanager
def fallback_fonts(figure: Figure) -> Iterator[None]:
    """Give each of the figure's texts the installed fonts that it needs, and draw inside this block."""
    for ax in figure.axes:  # asking for tick labels fills them in
        ax.get_xticklabels()
        ax.get_yticklabels()
    for text in figure.findobj(Text):
        if not text.get_text().isascii():
            own = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
            if missing := _lacking(own, frozenset(text.get_text()) - {"\n"}):
                text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *_families(missing)])))
    with warnings.catch_warnings():
        # Matplotlib warns for every character and figure; `_say_once` has said it.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        logging.getLogger(font_manager.__name__).addFilter(_not_about_weight)
        try:
            yield
        finally:
            logging.getLogger(font_manager.__name__).removeFilter(_not_about_weight)


def _not_about_weight(record: logging.LogRecord) -> bool:
    """A fallback often comes in one weight only, which matplotlib reports for every size of text."""
    return "Failed to find font weight" not in record.getMessage()


def _lacking(font: FT2Font, characters: frozenset[str]) -> frozenset[str]:
    return frozenset(character for character in characters if not font.get_char_index(ord(character)))


@functools.cache
def _families(missing: frozenset[str]) -> list[str]:
    families = []
    for entry in _installed():
        with contextlib.suppress(OSError, RuntimeError):  # removed since matplotlib listed it
            if (left := _lacking(FT2Font(entry.fname), missing)) < missing:
                families.append(entry.name)
                missing = left
        if not missing:
            return families
    _say_once()
    return families


@functools.cache
def _installed() -> list[font_manager.FontEntry]:
    """The plainest face of each family, sans-serif ones first."""
    manager = font_manager.fontManager
    # Matplotlib lists the fonts once and keeps that list on disk, so it misses any installed since.
    for path in sorted(set(font_manager.findSystemFonts()) - {entry.fname for entry in manager.ttflist}):
        with contextlib.suppress(OSError, RuntimeError):  # not scalable, as colour emoji are, or damaged
            manager.addfont(path)
    faces: dict[str, font_manager.FontEntry] = {}
    for entry in sorted(manager.ttflist, key=_plainness):
        # "Last Resort" has a box for every character.
        if "lastresort" not in entry.name.replace(" ", "").lower():
            faces.setdefault(entry.name, entry)
    return list(faces.values())


def _plainness(entry: font_manager.FontEntry) -> tuple[bool, float, bool, str]:
    boldness = font_manager.fontManager.score_weight("normal", entry.weight)
    return entry.style != "normal", boldness, "Sans" not in entry.name, entry.name


@functools.cache
def _say_once() -> None:
    log.warning(
        "Some labels show as boxes, as no installed font has their characters. "
        "Install a font for their script (such as Noto Sans CJK), and draw them again."
    )
