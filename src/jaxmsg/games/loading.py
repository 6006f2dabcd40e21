"""Users' games, from a game file or from a class in a Python file."""

import hashlib
import sys
import types
from pathlib import Path

from jaxmsg.errors import InputError, blame, unknown
from jaxmsg.games.signaling import SignalingGame


def file_digest(path: Path) -> str:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def class_game(path: Path, name: str) -> SignalingGame:
    """Run the Python file, and return its class `name` with default settings, or its game of that name."""
    module_name = f"jaxmsg_game_{file_digest(path)[:16]}"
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
    games = [key for key, value in defined.items() if getattr(value, "__module__", None) == module_name]
    if name not in defined:
        raise unknown(f"name in {path.name}:", name, games or ["a subclass of jaxmsg.SignalingGame"])
    with blame(f"{name} could not be created"):
        game = defined[name]() if isinstance(defined[name], type) else defined[name]
    if not isinstance(game, SignalingGame):
        raise InputError(f"{name} in {path} is not a jaxmsg.SignalingGame")
    return game
