"""CSV files of features, with a header and a `label` column."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from jaxmsg.core.errors import InputError
from jaxmsg.data.examples import class_members

_SEPARATORS = {";": "semicolons", "\t": "tabs", "|": "bars"}
_TRUTHS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}
# These match a column's name as lower-case words.
_HELD_OUT = re.compile(r"held ?out")
_PANDAS_INDEX = re.compile(r"unnamed( \d+)+")
_IDENTIFIER = re.compile(r"(.* )?(id|idx|uid|uuid|rowid)|id .*|index|level 0")
_NUMBERING = re.compile(r"((row|line|serial|sample|record) )?(#|no|nr|num|number|index)|row|key|serial")
_FEWEST_COUNTED_ROWS = 10  # in a shorter column, a feature may well look like a counter


class Table(NamedTuple):
    """The text of each column, and the line of the file that each example is on."""

    header: list[str]
    columns: list[Sequence[str]]
    lines: list[int]

    @classmethod
    def parse(cls, text: str) -> Self:
        reader = csv.reader(io.StringIO(unicodedata.normalize("NFC", text)), skipinitialspace=True)
        rows = {reader.line_num: cells for cells in reader if "".join(cells).strip()}  # noqa: B035
        _check_header(rows)
        header = [name.strip() for name in rows.pop(min(rows))]
        if not rows:
            raise InputError("it has a header and no examples")
        for line, cells in rows.items():
            if len(cells) != len(header):
                raise InputError(f"line {line} has {len(cells)} columns, and the header has {len(header)}")
        return cls(header, list(zip(*rows.values(), strict=True)), list(rows))

    @property
    def labels(self) -> np.ndarray:
        return np.char.strip(self.columns[[name.lower() for name in self.header].index("label")])

    @property
    def named(self) -> list[int]:
        """Every column that has a name, apart from the labels."""
        return [column for column, name in enumerate(self.header) if name.lower() not in ("label", "")]

    def features(self, labels: np.ndarray) -> np.ndarray:
        """[N, D]. An identifier is left out: it would outweigh the features, or reveal the class."""
        classes = class_members(np.unique(labels, return_inverse=True)[1])
        kept = []
        for column in self.named:
            if not _HELD_OUT.fullmatch(_words(name := self.header[column])) and not self._identifies(column):
                kept.append(values := self.numbers(column))
                if _counts_rows(values) or all(_counts_rows(values[members]) for members in classes):
                    raise InputError(
                        f"the column {name!r} looks like a row counter or an identifier; "
                        "delete it, or if it is a feature, save the data as .npz"
                    )
        if not kept:
            raise InputError("it has no features, only labels and identifiers")
        return np.column_stack(kept)

    def held_out(self) -> np.ndarray | None:
        found = [column for column in self.named if _HELD_OUT.fullmatch(_words(self.header[column]))]
        if not found:
            return None
        if len(found) > 1:
            raise InputError("two columns are called held_out")
        truths = [_TRUTHS.get(cell.strip().lower()) for cell in self.columns[found[0]]]
        if None in truths:
            raise self._bad_cell(truths.index(None), found[0], "write 1 or true, 0 or false")
        return np.array(truths)

    def numbers(self, column: int) -> np.ndarray:
        try:
            return np.array(self.columns[column], float)
        except ValueError:
            raise self._not_a_number(column) from None

    def _identifies(self, column: int) -> bool:
        """Whether a column's name and values both mark it as an identifier. Fractional values never do."""
        name, cells = _words(self.header[column]), self.columns[column]
        if _PANDAS_INDEX.fullmatch(name):
            return True
        if not (_IDENTIFIER.fullmatch(name) or _NUMBERING.fullmatch(name)):
            return False
        if any(value is not None and not value.is_integer() for value in map(number, cells)):
            return False
        if not (distinct := len(set(cells)) == len(cells)) and _IDENTIFIER.fullmatch(name):
            raise InputError(
                f"the column {self.header[column]!r} is named like an identifier, but its values repeat; "
                "delete it, or rename it if it is a feature"
            )
        return distinct

    def _not_a_number(self, column: int) -> InputError:
        values = [number(cell) for cell in self.columns[column]]
        cell = self.columns[column][row := values.index(None)].strip()
        if not cell:
            return self._bad_cell(row, column, "a value is missing")
        if cell.endswith("%"):
            return self._bad_cell(row, column, "write a percentage as a plain number, such as 0.7 for 70%")
        if re.fullmatch(r"[-+]?[\d.]*,[\d.,]+", cell):
            return self._bad_cell(row, column, "write numbers with a decimal point and no commas")
        if set(values) == {None} and re.search(r"^[^\W\d]", cell):
            return InputError(
                f"the column {self.header[column]!r} holds text, such as {cell[:40]!r}; "
                "delete it, or turn it into numbers"
            )
        return self._bad_cell(row, column, "expected a plain number")

    def _bad_cell(self, row: int, column: int, advice: str) -> InputError:
        return InputError(
            f"example {row + 1}, on line {self.lines[row]}, has {self.columns[column][row][:40]!r} "
            f"in the column {self.header[column]!r}: {advice}"
        )


def number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _check_header(rows: dict[int, list[str]]) -> None:
    for line, cells in rows.items():
        names = [name.strip().lower() for name in cells]
        if names.count("label") > 1:
            break
        if "label" in names and line == min(rows):
            return
        if "label" in names:
            raise InputError(f"the header is on line {line}; delete the title or notes above it")
        for mark, marks in _SEPARATORS.items():
            if "label" in (name.strip(' "') for name in ",".join(names).split(mark)):
                raise InputError(f"its columns are separated by {marks}; save it with commas between them")
    raise InputError("expected commas between columns, and a header with one column called label")


def _words(name: str) -> str:
    """'ImageId' and 'image_id' as 'image id'."""
    return " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower() or name


def _counts_rows(values: np.ndarray) -> bool:
    """Whether they are different whole numbers, in order or too close together to all differ by chance."""
    count = len(values)
    if count < _FEWEST_COUNTED_ROWS or len(np.unique(values)) < count:
        return False
    if not np.isfinite(values).all() or (values % 1).any():
        return False
    steps = np.diff(values)
    # Of n random numbers among r, no two are equal with a chance of about exp(-n^2 / 2r).
    crowded = np.ptp(values) < max(count, count**2 / 20)
    return bool(crowded or (steps > 0).all() or (steps < 0).all())
