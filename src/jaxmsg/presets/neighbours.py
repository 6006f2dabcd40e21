"""The modules that a user's Python file imports from its own folder."""

import ast
import contextlib
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path

_LIBRARIES = (Path(sysconfig.get_path("stdlib")).resolve(), Path(__file__).resolve().parents[1])


def neighbours(path: Path, also: Iterable[str] = ()) -> dict[str, Path]:
    """By module name: those that import statements lead to, even in functions that have not run yet.

    `also` adds the names of modules that were imported in some other way.
    """
    found: dict[str, Path] = {}
    names = [*_imported_names(path, ""), *also]
    while names:
        if (name := names.pop()) not in found and (file := module_file(name, path.parent)):
            found[name] = file
            package = name if file.stem == "__init__" else name.rpartition(".")[0]
            names += _imported_names(file, package)
    return found


def module_file(name: str, folder: Path) -> Path | None:
    """The user's own source file of that module, in `folder` or under it."""
    place = folder.joinpath(*name.split("."))
    for file in (place / "__init__.py", place.parent / f"{place.name}.py", loaded_file(name)):
        if file and file.suffix == ".py" and file.is_relative_to(folder) and file.is_file():
            installed = {"site-packages", "dist-packages"} & set(file.relative_to(folder).parts)
            return None if installed or any(map(file.is_relative_to, _LIBRARIES)) else file
    return None


def loaded_file(name: str) -> Path | None:
    # Not getattr, which would wake a module that loads lazily.
    file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
    return Path(file).parent.resolve() / Path(file).name if isinstance(file, str) else None


def _imported_names(file: Path, package: str) -> Iterator[str]:
    """`from a.b import c` may import a, a.b and a.b.c."""
    nodes: Iterable[ast.AST] = ()
    with contextlib.suppress(SyntaxError, ValueError):  # running the file reports it
        nodes = ast.walk(ast.parse(file.read_bytes()))
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = []
            if isinstance(node, ast.ImportFrom):
                start = package.rsplit(".", node.level - 1)[:1] if node.level else []
                start.append(node.module or "")
            for alias in node.names:
                parts = [part for part in ".".join([*start, alias.name]).split(".") if part]
                yield from (".".join(parts[: end + 1]) for end in range(len(parts)))
