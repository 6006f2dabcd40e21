"""CSV files in which text stays text, even in a spreadsheet."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from jaxmsg.core.errors import InputError
from jaxmsg.core.files import write_whole

# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
_FORMULA = re.compile(r"['=+\-@\t\r]")


def write_csv(path: Path, frame: pd.DataFrame) -> Path:
    return write_whole(path, _map_text(frame, _guard).to_csv(index=False, lineterminator="\n"))


def read_csv(path: Path) -> pd.DataFrame:
    try:
        frame = pd.read_csv(path, keep_default_na=False, na_values=[""])
    except ValueError:
        raise InputError(f"{path} is damaged: it is not a CSV table") from None
    return _map_text(frame, _unguard)


def _guard(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _unguard(value: Any) -> Any:
    return value.removeprefix("'") if isinstance(value, str) else value


def _map_text(frame: pd.DataFrame, change: Any) -> pd.DataFrame:
    text = [name for name in frame if not pd.api.types.is_numeric_dtype(frame[name])]
    return frame.assign(**{name: frame[name].map(change) for name in text}).rename(columns=change)
