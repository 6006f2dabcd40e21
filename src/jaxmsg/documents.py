"""The TOML and JSON files that users type."""

import json
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import pydantic

from jaxmsg.errors import InputError, unknown

M = TypeVar("M", bound=pydantic.BaseModel)


def text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def parse(path: Path) -> Any:
    content = text(path)
    try:
        if path.suffix.lower() == ".json":
            return json.loads(content, object_pairs_hook=unique_keys)
        return tomllib.loads(content)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def unique_keys(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Keys in lower case. One that is given twice is an error, where a dict would keep the last."""
    table = {}
    for given, value in pairs:
        if (key := str(given).strip().lower()) in table:
            raise InputError(f"the key {key!r} is given twice")
        table[key] = value
    return table


def dotted_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    """Nested tables as one, with keys such as `game.size`."""

    def flatten(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in table.items():
            if isinstance(value, Mapping):
                yield from flatten(value, f"{prefix}{key}.")
            else:
                yield f"{prefix}{key}", value

    return unique_keys(flatten(table, ""))


def validate(model: type[M], document: Any) -> M:
    """`document` as a `model`, or an error that names the first bad field and row, counted from 1."""
    if not isinstance(document, dict):
        raise InputError("expected a table of keys and values")
    fields = unique_keys(document.items())
    for key in fields:
        if key not in model.model_fields:
            raise unknown("key", key, model.model_fields)
    try:
        return model.model_validate(fields)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        field, *rest = first["loc"]
        place = "".join(f", row {part + 1}" for part in rest if isinstance(part, int))
        if place.count("row") > 1:
            place = ", entry ".join(place.rsplit(", row ", 1))
        reason = first["msg"].replace("Input should", "must").removeprefix("Value error, ")
        raise InputError(f"{field}{place}: {reason[0].lower()}{reason[1:]}") from None
