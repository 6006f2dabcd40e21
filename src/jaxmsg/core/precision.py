"""Which matrix products an accelerator may round: only those inside a network, and only while it learns.

By default a GPU rounds a product's inputs to TF32 and a TPU to bfloat16. Learning bears that. Scores,
sampling and a game's rules must not depend on the hardware, so they keep all 32 bits.
"""

import contextlib
import contextvars
import os
from collections.abc import Iterator
from typing import Any

import jax

_FOR_NETWORKS: contextvars.ContextVar[str | None] = contextvars.ContextVar("precision", default="highest")


def full_precision() -> contextlib.AbstractContextManager[Any]:
    return jax.default_matmul_precision("highest")


@contextlib.contextmanager
def learning_precision() -> Iterator[None]:
    """As `full_precision`, except that networks get the hardware's default, or JAX's environment variable."""
    token = _FOR_NETWORKS.set(os.environ.get("JAX_DEFAULT_MATMUL_PRECISION") or None)
    try:
        with full_precision():
            yield
    finally:
        _FOR_NETWORKS.reset(token)


def network_precision() -> contextlib.AbstractContextManager[Any]:
    """Encloses every call of a network."""
    return jax.default_matmul_precision(_FOR_NETWORKS.get())
