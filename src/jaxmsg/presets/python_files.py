"""Users' games and methods that are given as path.py:Name."""

import hashlib
import sys
import types
from pathlib import Path
from typing import Any

from jaxmsg.errors import InputError, blame, unknown
from jaxmsg.results.manifest import Source


def python_source(text: str) -> Source | None:
    """None if `text` names no Python file."""
    file, _, name = text.rpartition(":")
    if text.lower().endswith(".py"):
        raise InputError(f"name the class too, as in {text}:MyClass")
    if not file.lower().endswith(".py"):
        return None
    path = Path(file).expanduser().resolve()
    return Source(name=name, path=str(path), sha256=_digest(path))


def _digest(path: Path) -> str:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def defined_in(source: Source) -> Any:
    """Run the Python file, and return what it defines under the source's name."""
    if source.path is None:
        raise InputError(f"{source.name} was a Python object; pass it again as game= or method= in Python")
    path, name = Path(source.path), source.name
    if (digest := _digest(path)) != source.sha256:
        raise InputError(f"{path} has changed since training; restore it, or pass game= or method= in Python")
    module_name = f"jaxmsg_file_{digest[:16]}"
    if module_name not in sys.modules:
        sys.modules[module_name] = module = types.ModuleType(module_name)
        module.__file__ = str(path)
        sys.path.insert(0, str(path.parent))  # as for a script, so that it can import its neighbours
        try:
            with blame(f"{path} could not be run"):
                # Not imported: cached bytecode can outlive a quick edit, and train the old rules.
                exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except InputError:
            del sys.modules[module_name]
            raise
        finally:
            sys.path.remove(str(path.parent))

    defined = vars(sys.modules[module_name])
    if name not in defined:
        own = [key for key, value in defined.items() if getattr(value, "__module__", None) == module_name]
        raise unknown(f"name in {path.name}:", name, own or ["the classes that it defines"])
    return defined[name]
