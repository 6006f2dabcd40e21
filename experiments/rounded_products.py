"""Run a command on a CPU with matrix products rounded as an accelerator rounds them.

    python experiments/rounded_products.py bfloat16 train reaching-goals --method direct

A TPU rounds the inputs of a product to bfloat16 and a GPU to TF32, unless it asks for the highest precision.
"""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp

from jaxmsg.cli.main import main

MANTISSA_BITS = {"bfloat16": 7, "tf32": 10}


@contextlib.contextmanager
def rounded_products(kind: str) -> Iterator[None]:
    """Applies to what is traced inside, derivatives included."""

    def rounding(bind: Any) -> Any:
        def rounded(*inputs: Any, **options: Any) -> Any:
            full = options["precision"] == (jax.lax.Precision.HIGHEST,) * 2
            if not full and all(jnp.issubdtype(each.dtype, jnp.floating) for each in inputs):
                inputs = tuple(jax.lax.reduce_precision(each, 8, MANTISSA_BITS[kind]) for each in inputs)
            return bind(*inputs, **options)

        return rounded

    with contextlib.ExitStack() as stack:
        jax.clear_caches()
        stack.callback(jax.clear_caches)
        for product in (jax.lax.dot_general_p, jax.lax.conv_general_dilated_p):
            stack.enter_context(mock.patch.object(product, "bind", rounding(product.bind)))
        yield


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in MANTISSA_BITS:
        sys.exit(__doc__)
    with rounded_products(sys.argv[1]):
        sys.exit(main(sys.argv[2:]))
