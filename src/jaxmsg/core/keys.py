"""The dotted keys that name the fields of settings: listing them, parsing their values, changing them."""

import contextlib
import dataclasses
import functools
import inspect
import os
import typing
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Annotated, Any, NamedTuple, TypeVar

import numpy as np
import pydantic

from jaxmsg.core.errors import InputError, blame, unknown
from jaxmsg.core.parts import Part, remember
from jaxmsg.core.settings import ARRAYS, Settings, is_group, typed_fields

S = TypeVar("S", bound=Settings)
LARGEST_FLOAT = float(np.finfo(np.float32).max)
_SMALLEST_FLOAT = float(np.finfo(np.float32).tiny)


class Key(NamedTuple):
    """The `value` of a key that chooses a part is that part's name."""

    name: str
    value: Any
    meaning: str
    kind: Any
    limits: tuple[tuple[str, float], ...]

    @property
    def chooses_part(self) -> bool:
        return _is_part(self.kind)

    @property
    def choices(self) -> tuple[str, ...]:
        if self.chooses_part:
            return tuple(self.kind.built_in)
        return typing.get_args(self.kind) if typing.get_origin(self.kind) is typing.Literal else ()


class _Member(NamedTuple):
    """A field that has a key, or is a group of them. The keys inside it start with `prefix`."""

    field: dataclasses.Field[Any]
    kind: Any
    key: str
    prefix: str
    value: Any


def keys(settings: Settings, prefix: str = "") -> Iterator[Key]:
    """Every key under `settings`, with its present value."""
    for member in _members(settings, prefix):
        if _is_part(member.kind) or not is_group(member.kind):
            value, about = member.value.name if _is_part(member.kind) else member.value, member.field.metadata
            yield Key(
                member.key, value, about.get("meaning", ""), member.kind, (*about.get("limits", {}).items(),)
            )
        if is_group(member.kind):
            yield from keys(member.value, member.prefix)


def values(settings: Settings) -> dict[str, Any]:
    return {key.name: key.value for key in keys(settings)}


def dormant_keys(settings: Settings, prefix: str = "") -> Iterator[Key]:
    """The keys of built-in parts that were not chosen. They may be set, and have no effect."""
    for member in _members(settings, prefix):
        if is_group(member.kind):
            yield from dormant_keys(member.value, member.prefix)
        for name, other in member.kind.built_in.items() if _is_part(member.kind) else ():
            if other is not type(member.value):
                for key in (*keys(other(), member.prefix), *dormant_keys(other(), member.prefix)):
                    yield key._replace(meaning=f"with {member.key}={name}: {key.meaning}")


def chosen_keys(settings: Settings, prefix: str = "") -> Iterator[str]:
    """The keys that users' code sets: in a class of theirs, or as arguments of a group in one."""
    theirs = [kind for kind in type(settings).__mro__ if not kind.__module__.startswith("jaxmsg.")]
    declared = {name for kind in theirs for name in inspect.get_annotations(kind)}
    chosen = declared | vars(settings)["_given"] if prefix else declared
    for member in _members(settings, prefix):
        if member.field.name in chosen:
            yield member.key
            yield from chosen_keys(member.value, member.prefix) if is_group(member.kind) else ()


def parts(settings: Settings, prefix: str = "") -> Iterator[tuple[str, str, Part]]:
    """Each part under `settings`, after the key that chooses it and the prefix of its own keys."""
    for member in _members(settings, prefix):
        if _is_part(member.kind):
            yield member.key, member.prefix, member.value
        if is_group(member.kind):
            yield from parts(member.value, member.prefix)


def with_parts(settings: S, changes: Mapping[str, Any], prefix: str = "") -> S:
    """A copy with the parts that `changes` choose, and no other change."""
    groups = {}
    for member in _members(settings, prefix):
        value = member.value
        if _is_part(member.kind) and changes.get(member.key, value.name) != value.name:
            with blame(member.key):
                value = member.kind.of(remember(changes[member.key]))
            # What every part of the kind has, such as a receiver's discount, outlasts a change of part.
            shared = {field.name for field, _ in typed_fields(member.kind)} - {"_name"}
            kept = (shared & vars(value).keys() & vars(member.value)["_given"]) - vars(value)["_given"]
            value = value.replace(**{name: getattr(member.value, name) for name in kept})
        if is_group(member.kind) and (value := with_parts(value, changes, member.prefix)) is not getattr(
            settings, member.field.name
        ):
            groups[member.field.name] = value
    return settings.replace(**groups) if groups else settings


def configure(settings: S, changes: Mapping[str, Any], prefix: str = "", optional: Container[str] = ()) -> S:
    """A copy with `changes` (dotted key -> value, or its text) made, and every field validated.

    An unknown key is an error unless it is `optional`.
    """
    settings = with_parts(settings, changes, prefix)
    listed = list(keys(settings, prefix))
    known = {key.name: key for key in listed}
    if len(known) < len(listed):
        ((twice, _),) = Counter(key.name for key in listed).most_common(1)
        *_, owner = (
            part
            for _, inner, part in parts(settings, prefix)
            if twice in (key.name for key in keys(part, inner))
        )
        raise InputError(f"{owner.name} has a field that would be a second {twice}; give it another name")
    if strangers := [name for name in changes if name not in known]:
        dormant = {key.name: key for key in dormant_keys(settings, prefix)}
        for name in strangers:
            if name in dormant and not dormant[name].chooses_part:
                _parse(dormant[name], changes[name])
            elif name not in dormant and name not in optional:
                raise unknown("key", name, known | dormant)
    plain = (key for key in listed if not key.chooses_part)
    return _rebuild(
        settings, {key.name: _parse(key, changes.get(key.name, key.value)) for key in plain}, prefix
    )


def load(several: Iterable[S]) -> list[S]:
    """Each with its files read. Groups that have the same keys are read once, and share their arrays."""
    read: dict[tuple[type, str], Any] = {}

    def visit(settings: Any) -> Any:
        groups = [field.name for field, kind in typed_fields(type(settings)) if is_group(kind)]
        settings = settings.replace(**{name: visit(getattr(settings, name)) for name in groups})
        if type(settings).loaded is Settings.loaded:
            return settings
        if (identity := (type(settings), str(values(settings)))) not in read:
            read[identity] = settings.loaded()
        return read[identity]

    return [visit(settings) for settings in several]


def _members(settings: Settings, prefix: str) -> Iterator[_Member]:
    for field, kind in typed_fields(type(settings)):
        if kind not in ARRAYS and not field.name.startswith("_"):
            key, value = prefix + (field.metadata.get("key") or field.name), getattr(settings, field.name)
            if _is_part(kind):
                yield _Member(field, kind, key, key[: key.rfind(".") + 1], kind.of(value))
            else:
                yield _Member(field, kind, key, f"{key}.", value)


def _is_part(kind: Any) -> bool:
    return is_group(kind) and issubclass(kind, Part)


def _rebuild(settings: S, parsed: Mapping[str, Any], prefix: str) -> S:
    changes = {
        member.field.name: _rebuild(member.value, parsed, member.prefix)
        if is_group(member.kind)
        else parsed[member.key]
        for member in _members(settings, prefix)
    }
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
