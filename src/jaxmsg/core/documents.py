"""The TOML and JSON files that users type."""

import json
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import pydantic

from jaxmsg.core.errors import InputError, unknown

M = TypeVar("M", bound=pydantic.BaseModel)
MOST_MEGABYTES = 32
MOST_NESTING = 16


def text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def check_size(path: Path) -> None:
    if path.is_file() and (megabytes := path.stat().st_size / 1e6) > MOST_MEGABYTES:
        raise InputError(f"{path}: {megabytes:,.1f} MB is over the limit of {MOST_MEGABYTES} MB")


def parse(path: Path) -> Any:
    check_size(path)
    content = text(path)
    too_deep = InputError(f"{path}: lists or tables are nested more than {MOST_NESTING} deep")
    try:
        is_json = path.suffix.lower() == ".json"
        document = json.loads(content, object_pairs_hook=unique_keys) if is_json else tomllib.loads(content)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InputError(f"{path}: {_explain(str(error), content)}") from None
    level = [document]
    for _ in range(MOST_NESTING + 1):
        containers = [each for each in level if isinstance(each, dict | list)]
        level = [part for each in containers for part in (each.values() if isinstance(each, dict) else each)]
    if containers:
        raise too_deep
    return document


def _explain(error: str, content: str) -> str:
    """A parser's message, or its cause if the parser stopped in a percentage or a fraction."""
    if place := re.search(r"line (\d+),? column (\d+)", error):
        line, column = content.split("\n")[int(place[1]) - 1], int(place[2]) - 1
        start = max(column - 40, 0)
        for number in re.finditer(r"-?(\d+ +)?[\d.]+ *(%|/ *[\d.]+)", line[start : column + 40]):
            if number.start() <= column - start < number.end():
                if number[2] == "%":
                    return f"line {place[1]}: {percentage_advice(number[0])}"
                advice = f'write a decimal, or in a game file, "{number[0]}" with the quotes'
                return f"line {place[1]}: {number[0]} is a bare fraction; {advice}"
    return error


def percentage_advice(given: str) -> str:
    return f"{given} is a percentage; write it as a decimal, such as 0.25 for 25%"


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
