"""Orbax's failures: which are the machine's fault, and keeping them to one line."""

import errno
import functools
import logging
import os
import re
import sys
import traceback
import warnings
from pathlib import Path
from typing import Any

# TensorStore raises every error as a ValueError, and gives the cause only in its text.
_OS_ERROR = re.compile(r"(?:OS error |os_error_code=')(\d+)")
_MACHINE_STATUS = re.compile(r"RESOURCE_EXHAUSTED|PERMISSION_DENIED|UNAVAILABLE|DEADLINE_EXCEEDED")
_MISSING = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR)


def machine_fault(error: BaseException | None) -> str | None:
    """What the machine lacked or refused. None if the files themselves are wrong or missing."""
    while error is not None:
        quoted = _OS_ERROR.search(str(error))
        code = int(quoted[1]) if quoted else getattr(error, "errno", None)
        if code and code not in _MISSING:
            return "the disk is full" if code == errno.ENOSPC else os.strerror(code).lower()
        if isinstance(error, MemoryError | ImportError | RuntimeError) or _MACHINE_STATUS.match(str(error)):
            return str(error).partition("\n")[0] or type(error).__name__
        error = error.__cause__ or error.__context__
    return None


@functools.cache
def silence_repeats() -> None:
    """Drop the tracebacks with which orbax's other threads and tasks repeat an error that it raises.

    They come at any time after the call has failed, so the filters stay.
    """

    def is_news(record: logging.LogRecord) -> bool:
        error = record.exc_info[1] if record.exc_info else None
        return "_SignalingThread" not in str(record.msg) and "tensorstore" not in str(error)

    def report(unraisable: Any, usual: Any = sys.unraisablehook) -> None:
        # A late reply to an event loop that has closed, or the remains of one that could not open.
        places = {
            Path(frame.filename).parent.name for frame in traceback.extract_tb(unraisable.exc_traceback)
        }
        if places != {"asyncio"}:
            usual(unraisable)

    for name in ("absl", "asyncio"):
        logging.getLogger(name).addFilter(is_news)
    sys.unraisablehook = report
    warnings.filterwarnings("ignore", "coroutine '(run_sync|is_path_finalized).* never awaited")
