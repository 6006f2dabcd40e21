"""Users' games and methods that are given as path.py:Name."""

import contextlib
import hashlib
import importlib.util
import sys
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from jaxmsg.core.errors import InputError, blame, unknown
from jaxmsg.presets.neighbours import loaded_file, module_file, neighbours
from jaxmsg.results.manifest import Source


class _Script(NamedTuple):
    """A file that has been run, with the checksums that it and the files it imports had then."""

    module: types.ModuleType
    digests: dict[Path, str]


_scripts: dict[Path, _Script] = {}
_imported: dict[str, tuple[Path, str]] = {}  # the file and checksum behind each neighbour in sys.modules


def python_source(text: str) -> Source | None:
    """None if `text` names no Python file. The file is run, to learn what it imports."""
    file, _, name = text.rpartition(":")
    if text.lower().endswith(".py"):
        raise InputError(f"name the class too, as in {text}:MyClass")
    if not file.lower().endswith(".py"):
        return None
    path = Path(file).expanduser().resolve()
    digests = _script(path).digests
    imports = {
        each.relative_to(path.parent).as_posix(): digests[each] for each in sorted(digests.keys() - {path})
    }
    return Source(name=name, path=str(path), sha256=digests[path], imports=imports)


def defined_in(source: Source) -> Any:
    """Run the Python file, and return what it defines under the source's name."""
    if source.path is None:
        raise InputError(f"{source.name} was a Python object; pass it again as game= or method= in Python")
    path, name = Path(source.path), source.name
    for relative, digest in {path.name: source.sha256, **source.imports}.items():
        if _digest(file := path.parent / relative) != digest:
            raise InputError(
                f"{file} has changed since training; restore it, or pass game= or method= in Python"
            )
    module = _script(path).module
    if name not in (defined := vars(module)):
        own = [key for key, value in defined.items() if getattr(value, "__module__", None) == module.__name__]
        raise unknown(f"name in {path.name}:", name, own or ["the classes that it defines"])
    return defined[name]


def _script(path: Path) -> _Script:
    """The file as it is now. It runs again only after a change, so that its classes stay the same ones."""
    digest = _digest(path)
    _forget_stale(path.parent, files := neighbours(path))
    if path not in _scripts or not all(_unchanged(*each) for each in _scripts[path].digests.items()):
        before = set(sys.modules)
        try:
            module = _run(path)
        finally:
            # A module that is imported by a computed name shows itself only on the first run.
            earlier = _scripts[path].digests if path in _scripts else {}
            again = {name for name, (file, _) in _imported.items() if file in earlier}
            _remember(files := neighbours(path, (sys.modules.keys() - before) | again))
        _scripts[path] = _Script(module, {path: digest, **dict(_imported[name] for name in files)})
    return _scripts[path]


def _run(path: Path) -> types.ModuleType:
    name = f"jaxmsg_file_{hashlib.sha256(bytes(path)).hexdigest()[:16]}"
    sys.modules[name] = module = types.ModuleType(name)
    module.__file__ = str(path)
    sys.path.insert(0, str(path.parent))  # as for a script, so that it can import its neighbours
    importlib.invalidate_caches()
    try:
        with blame(f"{path} could not be run"):
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
    finally:
        sys.path.remove(str(path.parent))
    return module


def _forget_stale(folder: Path, files: Mapping[str, Path]) -> None:
    """Have neighbours imported afresh if any has changed, is another folder's, or is of unknown age.

    All go together, since one may hold values from another.
    """
    unknown_age = {
        name for name, file in files.items() if name not in _imported and loaded_file(name) == file
    }
    if unknown_age or any(
        not _unchanged(file, digest) or module_file(name, folder) not in (None, file)
        for name, (file, digest) in _imported.items()
    ):
        # A neighbour that shares its name with a library which is already imported was never loaded.
        loaded = unknown_age | {name for name, (file, _) in _imported.items() if loaded_file(name) == file}
        packages = {name.partition(".")[0] for name in loaded}
        for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
            del sys.modules[name]
        _imported.clear()
    _remember(files)


def _remember(files: Mapping[str, Path]) -> None:
    for name in files.keys() - _imported.keys():
        _imported[name] = files[name], _digest(files[name])
        # Cached bytecode can outlive an edit within the same second, and train the old rules.
        with contextlib.suppress(OSError):
            Path(importlib.util.cache_from_source(str(files[name]))).unlink()


def _unchanged(path: Path, digest: str) -> bool:
    return path.is_file() and _digest(path) == digest


def _digest(path: Path) -> str:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
