"""Frozen, typed settings that are also pytrees, and the dotted keys that name their fields."""

import contextlib
import dataclasses
import functools
import inspect
import os
import typing
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, NamedTuple, Self, TypeVar, dataclass_transform

import jax
import numpy as np
import pydantic

from jaxmsg.core.errors import InputError, unknown

T = TypeVar("T")
LARGEST_FLOAT = float(np.finfo(np.float32).max)
_SMALLEST_FLOAT = float(np.finfo(np.float32).tiny)
_NUMBERS = (float, float | None)
_ARRAYS = (jax.Array, jax.Array | None)


def setting(default: T, meaning: str, *, traced: bool = False, **limits: float) -> T:
    """A field with its meaning and pydantic's limits (`gt`, `ge`, `lt`, `le`).

    Floats are always traced; `traced` adds an integer that fixes no shape.
    """
    metadata = {"meaning": meaning, "limits": limits, "traced": traced}
    return dataclasses.field(default=default, metadata=metadata)


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Settings:
    """Subclasses are frozen dataclasses and pytrees.

    Floats, arrays and nested settings are traced, so a sweep over them compiles once. Every other
    field is static. Arrays, and fields whose names start with `_`, have no key.
    """

    def __init_subclass__(cls) -> None:
        inherited = {field.name: field for base in cls.__mro__[:0:-1] for field in _declared(base)}
        for name, field in inherited.items():
            # A new default keeps the key's type, meaning and limits, even if it is not annotated.
            default = vars(cls).get(name, field)
            if not isinstance(default, dataclasses.Field) and not hasattr(default, "__get__"):
                setattr(cls, name, dataclasses.field(default=default, metadata=field.metadata))
                cls.__annotations__ = {name: field.type} | inspect.get_annotations(cls)
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)
        traced = [
            field.name
            for field, kind in _fields(cls)
            if kind in _NUMBERS + _ARRAYS or _is_group(kind) or field.metadata.get("traced")
        ]
        static = [field.name for field, _ in _fields(cls) if field.name not in traced]
        jax.tree_util.register_dataclass(cls, data_fields=traced, meta_fields=static)

    def __new__(cls, **given: Any) -> Self:
        settings = super().__new__(cls)
        vars(settings)["_given"] = frozenset(given)  # a value that was typed beats a game's default
        return settings

    def replace(self, **changes: Any) -> Self:
        changed = dataclasses.replace(self, **changes)  # type: ignore[type-var]
        vars(changed)["_given"] = vars(self)["_given"].union(changes)
        return changed

    def check(self) -> None:
        """Raise InputError if fields contradict each other. Runs on the host, before tracing."""

    def loaded(self) -> Self:
        """A copy that holds whatever its keys name on disk. Runs on the host, after `check`."""
        return self


class Key(NamedTuple):
    name: str
    value: Any
    meaning: str
    kind: Any
    limits: tuple[tuple[str, float], ...]

    @property
    def choices(self) -> tuple[str, ...]:
        return typing.get_args(self.kind) if typing.get_origin(self.kind) is typing.Literal else ()


def keys(settings: Settings, prefix: str = "") -> Iterator[Key]:
    """Every key under `settings`, with its present value."""
    for field, kind in _fields(type(settings)):
        name, value = prefix + field.name, getattr(settings, field.name)
        if kind in _ARRAYS or field.name.startswith("_"):
            continue
        if _is_group(kind):
            yield from keys(value, f"{name}.")
        else:
            limits = tuple(field.metadata.get("limits", {}).items())
            yield Key(name, value, field.metadata.get("meaning", ""), kind, limits)


def chosen_keys(settings: Settings, prefix: str = "") -> Iterator[str]:
    """The keys that users' code sets: in a class of theirs, or as arguments of a group in one."""
    theirs = [kind for kind in type(settings).__mro__ if not kind.__module__.startswith("jaxmsg.")]
    declared = {name for kind in theirs for name in inspect.get_annotations(kind)}
    chosen = declared | vars(settings)["_given"] if prefix else declared
    for field, kind in _fields(type(settings)):
        if field.name in chosen and _is_group(kind):
            yield from chosen_keys(getattr(settings, field.name), f"{prefix}{field.name}.")
        elif field.name in chosen:
            yield prefix + field.name


def values(settings: Settings) -> dict[str, Any]:
    return {key.name: key.value for key in keys(settings)}


S = TypeVar("S", bound=Settings)


def configure(settings: S, changes: Mapping[str, Any], prefix: str = "") -> S:
    """A copy with `changes` (dotted key -> value, or its text) made, and every field validated."""
    known = {key.name: key for key in keys(settings, prefix)}
    for name in changes:
        if name not in known:
            raise unknown("key", name, known)
    parsed = {name: _parse(key, changes.get(name, key.value)) for name, key in known.items()}
    return _rebuild(settings, parsed, prefix)


def load(several: Iterable[S]) -> list[S]:
    """Each with its files read. Parts that have the same keys are read once, and share their arrays."""
    read: dict[tuple[type, str], Any] = {}

    def visit(settings: Any) -> Any:
        groups = [field.name for field, kind in _fields(type(settings)) if _is_group(kind)]
        settings = settings.replace(**{name: visit(getattr(settings, name)) for name in groups})
        if type(settings).loaded is Settings.loaded:
            return settings
        if (identity := (type(settings), str(values(settings)))) not in read:
            read[identity] = settings.loaded()
        return read[identity]

    return [visit(settings) for settings in several]


def _rebuild(settings: S, parsed: Mapping[str, Any], prefix: str) -> S:
    changes = {}
    for field, kind in _fields(type(settings)):
        name = prefix + field.name
        if _is_group(kind) and not field.name.startswith("_"):
            changes[field.name] = _rebuild(getattr(settings, field.name), parsed, f"{name}.")
        elif name in parsed:
            changes[field.name] = parsed[name]
    rebuilt = settings.replace(**changes)
    rebuilt.check()
    return rebuilt


def _parse(key: Key, given: Any) -> Any:
    value = given.item() if isinstance(given, np.generic) else given
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, str) and key.kind is not str:
        spelt = value.strip().lower()
        value = {choice.lower(): choice for choice in key.choices}.get(spelt, spelt)
        if spelt == "auto" and type(None) in typing.get_args(key.kind):
            value = None
    if isinstance(value, str) and key.kind in (int, int | None) and "e" in value:
        with contextlib.suppress(ValueError):  # pydantic takes 1000.0 for an integer, but not "1e3"
            value = float(value)
    if value is None and type(None) in typing.get_args(key.kind):
        return None
    try:
        parsed = _validator(key.kind, key.limits).validate_python(value)
    except pydantic.PydanticSchemaGenerationError:
        raise InputError(
            f"{key.name} must be annotated as a number, text, bool, tuple or jax.Array"
        ) from None
    except pydantic.ValidationError as error:
        reason = error.errors()[0]["msg"].replace("Input should", "must")
        raise InputError(f"{key.name}={given!r}: {reason}") from None
    if isinstance(parsed, float) and not abs(parsed) <= LARGEST_FLOAT:
        raise InputError(f"{key.name}={given!r}: must be a finite 32-bit number")
    excluded = [bound for relation, bound in key.limits if relation in ("gt", "lt")]
    # JAX flushes numbers below the smallest normal one to zero.
    if (
        isinstance(parsed, float)
        and (rounded := np.float32(parsed) * (abs(parsed) >= _SMALLEST_FLOAT)) in excluded
    ):
        raise InputError(f"{key.name}={given!r}: rounds to {rounded:g} in 32 bits, which is not allowed")
    return parsed


@functools.cache
def _validator(kind: Any, limits: tuple[tuple[str, Any], ...]) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(Annotated[kind, pydantic.Field(**dict(limits))])


_type_hints: Any = functools.cache(typing.get_type_hints)


def _fields(cls: Any) -> list[tuple[dataclasses.Field[Any], Any]]:
    kinds = _type_hints(cls)
    return [(field, kinds[field.name]) for field in dataclasses.fields(cls)]


def _declared(cls: type) -> tuple[dataclasses.Field[Any], ...]:
    return dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()


def _is_group(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Settings)
