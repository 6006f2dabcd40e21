"""Game files: TOML or JSON tables, checked so that each error names its field and row."""

import contextlib
import re
import unicodedata
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from typing import Annotated, Any

import numpy as np
import pydantic

from jaxmsg.core.documents import percentage_advice, validate
from jaxmsg.core.errors import InputError
from jaxmsg.games.signaling.interface import Names
from jaxmsg.games.signaling.table import TableGame

MOST_STATES = 10_000
MOST_ACTIONS = 256
MOST_TRANSITIONS = 1_000_000
_LARGEST_PAYOFF = 1e15
_SUM_TOLERANCE = 1e-4
_FRACTION = re.compile(r"\s*([+-]?)\s*(?:(\d+)\s+)?(\d+)\s*/\s*(\d+)\s*")


def _fraction(value: Any) -> Any:
    """Text such as "7/10" or "-1 1/2" as a number. Anything else is left to pydantic."""
    if isinstance(value, str) and "%" in value:
        raise ValueError(percentage_advice(repr(value)))
    if not isinstance(value, str) or "/" not in value:
        return value
    if parts := _FRACTION.fullmatch(value):
        sign, whole, numerator, denominator = parts.groups("0")
        with contextlib.suppress(ZeroDivisionError, OverflowError):
            size = int(whole) + Fraction(int(numerator), int(denominator))
            # "1 000/3" has a thousands separator, and is no mixed number.
            if parts[2] is None or (size < int(whole) + 1 and not numerator.startswith("0")):
                return float(-size if sign == "-" else size)
    raise ValueError(f'{value!r} is not a number or a fraction such as "7/10" or "1 1/2"')


_Number = Annotated[pydantic.FiniteFloat, pydantic.BeforeValidator(_fraction)]
_Payoff = Annotated[_Number, pydantic.Field(ge=-_LARGEST_PAYOFF, le=_LARGEST_PAYOFF)]
_Probability = Annotated[_Number, pydantic.Field(ge=0, le=1)]


class _GameFile(pydantic.BaseModel, coerce_numbers_to_str=True, str_strip_whitespace=True):
    states: list[str] = pydantic.Field(min_length=1, max_length=MOST_STATES)
    actions: list[str] = pydantic.Field(min_length=2, max_length=MOST_ACTIONS)
    prior: list[_Probability]
    sender_reward: list[list[_Payoff]]
    receiver_reward: list[list[_Payoff]]
    signals: int | list[str] | None = None
    observation: list[str] | None = None
    sender_observation: list[str] | None = None
    transition: list[list[list[_Probability]]] | None = None
    horizon: int = 1


def table_game(document: Any, *, saved: bool = False) -> TableGame:
    """The game that a parsed game file, or a dict of the same form, describes.

    If it was `saved` in a run folder, similar labels are accepted, since it was trained with them.
    """
    file = validate(_GameFile, document)
    signals = len(file.actions) if file.signals is None else file.signals
    for field in ("states", "actions", "signals", "observation", "sender_observation"):
        if isinstance(names := getattr(file, field), list) and not saved:
            _check_labels(field, names, may_repeat=field.endswith("observation"))

    state, action = ("state", file.states), ("action", file.actions)
    labels = file.observation if file.observation is not None else [""] * len(file.states)
    _check_shape("observation", labels, [state])
    view = None
    if file.sender_observation is not None:
        _check_shape("sender_observation", file.sender_observation, [state])
        view = _numbered(list(zip(file.sender_observation, labels, strict=True)))
    transition = None
    if file.transition is not None:
        if "horizon" not in file.model_fields_set:
            raise InputError("transition is given without horizon; say how many steps an episode has")
        if (entries := len(file.states) ** 2 * len(file.actions)) > MOST_TRANSITIONS:
            raise InputError(f"transition: {entries:,} entries are over the limit of {MOST_TRANSITIONS:,}")
        transition = _distributions("transition", file.transition, [state, action, state])
    tables: dict[str, Any] = {
        "initial": _distributions("prior", file.prior, [state]),
        "sender_reward": _payoffs("sender_reward", file.sender_reward, [state, action]),
        "receiver_reward": _payoffs("receiver_reward", file.receiver_reward, [state, action]),
        "transition": transition,
        "cumulative_transition": None if transition is None else transition.cumsum(axis=-1),
    }
    return TableGame(
        _names=Names(tuple(file.states), tuple(file.actions), tuple(dict.fromkeys(labels))),
        _observation=_numbered(labels),
        _sender_observation=view,
        signals=len(signals) if isinstance(signals, list) else signals,
        horizon=file.horizon,
        **tables,
    )


def _check_labels(field: str, labels: list[str], *, may_repeat: bool) -> None:
    first_rows: dict[str | Decimal, int] = {}
    for row, label in enumerate(labels):
        first = first_rows.setdefault(_reading(label), row)
        other, rows = labels[first], f"in rows {first + 1} and {row + 1}"
        if other != label:
            look_alike = unicodedata.normalize("NFC", other) == unicodedata.normalize("NFC", label)
            pair = " and ".join(map(ascii if look_alike else repr, (other, label)))
            advice = "spell them the same or rename one" if may_repeat else "rename one"
            raise InputError(
                f"{field}: {pair}, {rows}, differ only in case, spacing, a full stop, Unicode form or how a "
                f"number is written; {advice}"
            )
        if first != row and not may_repeat:
            raise InputError(f"{field}: {label!r} is repeated, {rows}")


def _reading(label: str) -> str | Decimal:
    """A label's normal form, which ignores case, spacing, a final full stop and how a number is written."""
    plain = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
    with contextlib.suppress(InvalidOperation):
        if (number := Decimal(plain)).is_finite() and "_" not in plain and not re.match(r"0\d", plain):
            return number  # "01" and "0_1" are codes, not numbers
    return plain


def _numbered(labels: list[Any]) -> tuple[int, ...]:
    numbers = {label: index for index, label in enumerate(dict.fromkeys(labels))}
    return tuple(numbers[label] for label in labels)


_Axes = list[tuple[str, list[str]]]


def _row(where: str, axis: tuple[str, list[str]], index: int) -> str:
    return f"{where}, row {index + 1} ({axis[0]} {axis[1][index]!r})"


def _check_shape(where: str, table: list[Any], axes: _Axes) -> None:
    kind, names = axes[0]
    if len(table) != len(names):
        raise InputError(f"{where}: has {len(table)} entries, and needs one for each of {len(names)} {kind}s")
    for index, row in enumerate(table if len(axes) > 1 else []):
        _check_shape(_row(where, axes[0], index), row, axes[1:])


def _distributions(field: str, table: list[Any], axes: _Axes) -> np.ndarray:
    _check_shape(field, table, axes)
    totals = np.sum(table, axis=-1, keepdims=True)
    if len(wrong := np.argwhere(np.abs(totals - 1) > _SUM_TOLERANCE * 1.001)):
        for axis, index in zip(axes[:-1], wrong[0], strict=False):
            field = _row(field, axis, index)
        total = totals[tuple(wrong[0])]
        raise InputError(f'{field}: probabilities sum to {total:.6g}, not 1 (fractions such as "1/3" work)')
    return np.array(table) / totals


def _payoffs(field: str, table: list[Any], axes: _Axes) -> np.ndarray:
    _check_shape(field, table, axes)
    return np.array(table)
