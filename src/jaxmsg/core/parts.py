"""Parts: settings with one job, which a key chooses by name and a user may replace."""

import dataclasses
import uuid
from typing import Any, ClassVar, Self, TypeVar

from jaxmsg.core.errors import InputError, blame, unknown
from jaxmsg.core.settings import Settings

P = TypeVar("P")
_registered: dict[str, Any] = {}


class Part(Settings):
    """Each direct subclass is a kind of part, such as a handler. Built-in ones are declared with a `name`.

    A part's fields are keys beside the key that chooses it: `obedience.step` beside `obedience.handler`.
    """

    built_in: ClassVar[dict[str, Any]]
    _name: str = ""

    def __init_subclass__(cls, name: str = "") -> None:
        super().__init_subclass__()
        if Part in cls.__bases__:
            cls.built_in = {}
        if name and cls.__module__.startswith("jaxmsg."):
            cls.built_in[name] = cls

    @property
    def name(self) -> str:
        """What tables and run folders call this part."""
        ours = (name for name, kind in self.built_in.items() if kind is type(self))
        return self._name or next(ours, type(self).__name__)

    def shaped(self, method: str, array: Any, shape: tuple[int, ...]) -> Any:
        """What `method` returned, which must have this `shape`: broadcasting would hide the mistake."""
        if (found := getattr(array, "shape", type(array).__name__)) != shape:
            raise InputError(f"{self.name}.{method} must give an array of shape {shape}, not {found}")
        return array

    @classmethod
    def adopt(cls, foreign: Any) -> Self | None:
        """A part of this kind around another library's object, or None if it takes no such object."""
        return None

    @classmethod
    def of(cls, given: Any) -> Self:
        """From a name, a class or an instance of this kind, or an object that it adopts."""
        kind = cls.__name__.lower()
        if isinstance(given, str):
            if given in _registered:
                return cls.of(_registered[given]).replace(_name=given)
            if (name := given.strip().lower()) not in cls.built_in:
                raise unknown(kind, given, cls.built_in)
            return cls.built_in[name]()
        if isinstance(given, type) and issubclass(given, cls):
            with blame(f"{given.__name__} could not be created"):
                return given()
        if isinstance(given, cls):
            return given
        if (adopted := cls.adopt(given)) is None:
            raise InputError(f"{_label(given)} is not a subclass of jaxmsg.{cls.__name__}")
        return adopted.replace(_name=_label(given))


def register(part: P, name: str | None = None) -> P:
    """Give a part, a flax module or an optax optimiser a name that keys accept; by default, its class's.

    A run folder keeps only that name, so a new process must register the object again to use the folder.
    """
    name = name or _label(part)
    if any(name in kind.built_in for kind in Part.__subclasses__()):
        raise InputError(f"{name!r} is the name of a built-in part; choose another")
    _registered[name] = part
    return part


def is_registered(name: str) -> bool:
    return name in _registered


def remember(given: Any) -> Any:
    """What a key keeps of a Python object that it was set to, so that this process can find it again."""
    part = given if isinstance(given, type) else type(given)
    if isinstance(given, str) or (issubclass(part, Part) and part in part.built_in.values()):
        return given
    for name, known in _registered.items():
        if known is given:
            return name
    # A part's fields are saved as keys. Nothing is saved of another library's object, so its name is unique.
    name = _label(given) if issubclass(part, Part) else f"{_label(given)}-{uuid.uuid4().hex[:4]}"
    register(given, name)
    return name


def _label(given: Any) -> str:
    return getattr(given, "__name__", type(given).__name__)


@dataclasses.dataclass(frozen=True, eq=False)
class Opaque:
    """Holds any object in a static field, which must be hashable. It is compared by identity."""

    value: Any

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Opaque) and other.value is self.value
