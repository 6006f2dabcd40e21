"""Errors that a user can fix. The command line prints them as one line."""

import contextlib
import difflib
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path


class InputError(ValueError):
    """A name, value, file or folder that jaxmsg cannot use."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """An error for a misspelt name that suggests the nearest known one."""
    names = list(known)
    same_ending = [candidate for candidate in names if candidate.endswith(f".{name}")]
    nearest = same_ending or difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(names)}"
    return InputError(f"unknown {kind} {name!r}; {hint}")


def needs_extra(what: str, extra: str) -> InputError:
    return InputError(f'{what} needs an extra: pip install ".[{extra}]" in the jaxmsg folder')


@contextlib.contextmanager
def blame(subject: str) -> Iterator[None]:
    """Turn a failure of users' code or data into an InputError that says where it happened."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None
    except Exception as error:
        libraries = (
            "site-packages",
            str(Path(__file__).parents[1]),
            str(Path(traceback.__file__).parent),
            "<",
        )
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if not any(part in frame.filename for part in libraries)]
        place = f" ({Path(theirs[-1].filename).name}, line {theirs[-1].lineno})" if theirs else ""
        reason = str(error).partition("\n")[0]
        raise InputError(f"{subject}: {type(error).__name__}: {reason}{place}") from error


@contextlib.contextmanager
def tracing() -> Iterator[None]:
    """A mistake in a user's method or part shows itself when it is first traced."""
    try:
        yield
    except InputError:
        raise
    except Exception:
        with blame("training could not be set up"):
            raise


class Interrupted(KeyboardInterrupt):
    """Training was stopped and saved. The message says how to resume."""
