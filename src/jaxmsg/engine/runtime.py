"""Process-wide set-up: CPU devices, compiler flags and the compilation cache."""

import contextlib
import functools
import importlib.util
import logging
import os
from pathlib import Path

import filelock
import jax
import jaxlib.version

from jaxmsg.core.files import cache_folder
from jaxmsg.engine.limits import usable_cores

log = logging.getLogger(__name__)
_LARGEST_CACHE_BYTES = 2**31
_NATIVE_ATOMICS = "-nvptx-allow-ftz-atomics"


@functools.cache
def prepare() -> None:
    """Make each CPU core a device and keep compiled programs on disk. A user's own JAX settings win."""
    _use_native_atomics()
    if jax.config.jax_num_cpu_devices < 0 and "device_count" not in os.environ.get("XLA_FLAGS", ""):  # type: ignore[attr-defined]
        with contextlib.suppress(RuntimeError):  # JAX is already running, and its devices are fixed
            jax.config.update("jax_num_cpu_devices", usable_cores())
    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        with contextlib.suppress(OSError):  # a read-only home costs only the cache
            (folder := cache_folder() / "compiled").mkdir(parents=True, exist_ok=True)
            drop_broken_entries(folder)
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_compilation_cache_max_size", _LARGEST_CACHE_BYTES)
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


def drop_broken_entries(folder: Path) -> None:
    """JAX writes an entry in place and then its time stamp, and never repairs one that a crash cut short."""
    with contextlib.suppress(filelock.Timeout), filelock.FileLock(folder / ".lockfile", timeout=1):
        for entry in folder.glob("*-cache"):
            stamp, written = entry.with_name(entry.name.removesuffix("cache") + "atime"), entry.stat()
            if not (written.st_size and stamp.exists() and stamp.stat().st_mtime_ns >= written.st_mtime_ns):
                entry.unlink()


def _use_native_atomics() -> None:
    """Before 0.11.1, jaxlib adds floats on a GPU by compare-and-swap, which crawls when indices collide."""
    version = tuple(map(int, jaxlib.version.__version__.split(".")[:3]))
    cuda = any(importlib.util.find_spec(f"jax_cuda{major}_plugin") for major in (12, 13))
    flags, option = os.environ.get("XLA_FLAGS", ""), "--xla_backend_extra_options="
    if version >= (0, 11, 1) or not cuda or _NATIVE_ATOMICS in flags:
        return
    if jax._src.xla_bridge.backends_are_initialized():  # private, but only these few versions get here
        log.warning("Training on a GPU will be slow: restart, and call jaxmsg.prepare() before you use JAX.")
    elif option in flags:
        os.environ["XLA_FLAGS"] = flags.replace(option, f"{option}{_NATIVE_ATOMICS},")
    else:
        os.environ["XLA_FLAGS"] = f"{flags} {option}{_NATIVE_ATOMICS}".strip()
