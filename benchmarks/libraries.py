"""Time each hand-written piece beside the library's, at the sizes that training uses: python libraries.py

A piece stays hand-written only while it wins here. Its docstring gives the ratio.
"""

import timeit
from collections.abc import Callable
from typing import Any

import distrax
import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxmsg.learning import distributions
from jaxmsg.learning.networks import GRU, MLP, Mix, one_hot

KEY = jax.random.key(0)


def seconds(function: Callable[..., Any], *arguments: Any) -> float:
    compiled = jax.jit(function)
    jax.block_until_ready(compiled(*arguments))
    return min(timeit.repeat(lambda: jax.block_until_ready(compiled(*arguments)), number=20, repeat=7)) / 20


def compare(name: str, ours: Callable[..., Any], theirs: Callable[..., Any], *arguments: Any) -> None:
    print(f"{name}: {seconds(theirs, *arguments) / seconds(ours, *arguments):.1f}x as fast", flush=True)


def learning(module: nn.Module, prepare: Callable[..., tuple], *example: Any) -> Callable[..., Any]:
    """A forward and a backward pass."""
    variables = module.init(KEY, *prepare(*example))

    def loss(variables: Any, *inputs: Any) -> jax.Array:
        return jnp.sum(jax.tree.leaves(module.apply(variables, *prepare(*inputs)))[0] ** 2)

    return lambda zero, *inputs: jax.grad(loss)(jax.tree.map(lambda leaf: leaf + zero, variables), *inputs)


def main() -> None:
    for rows, choices in ((3200, 4), (3200, 81)):
        logits, drawn = jax.random.normal(KEY, (rows, choices)), jax.random.randint(KEY, (rows,), 0, choices)
        compare(
            f"sample of {choices}",
            lambda x, key: distributions.sample(
                distributions.log_softmax(x), jax.random.uniform(key, x.shape[:1])
            ),
            lambda x, key: distrax.Categorical(x).sample(seed=key),
            logits,
            KEY,
        )
        compare(
            f"gradient of log_prob and entropy of {choices}",
            jax.grad(
                lambda x, a: jnp.sum(
                    distributions.chosen(logs := distributions.log_softmax(x), a)
                    + distributions.entropy(logs)
                )
            ),
            jax.grad(lambda x, a: jnp.sum((policy := distrax.Categorical(x)).log_prob(a) + policy.entropy())),
            logits,
            drawn,
        )

    def networks(
        name: str, ours: nn.Module, theirs: nn.Module, joined: Callable[..., tuple], *inputs: Any
    ) -> None:
        compare(
            name, learning(ours, lambda *same: same, *inputs), learning(theirs, joined, *inputs), 0.0, *inputs
        )

    codes = jax.random.randint(KEY, (1280, 1), 0, 500)
    networks("MLP on codes", MLP((500,), (), 32), nn.Dense(32), lambda x: (one_hot(x, (500,)),), codes)
    state = jax.random.normal(KEY, (384, 32))
    networks("GRU", GRU(), nn.GRUCell(32), lambda *same: same, state, state)
    nodes = jax.random.normal(KEY, (512, 2, 1, 32)), jax.random.normal(KEY, (512, 1, 17, 32))
    networks(
        "Mix",
        Mix(32),
        nn.Dense(32),
        lambda *both: (jnp.concatenate(jnp.broadcast_arrays(*both), -1),),
        *nodes,
    )


if __name__ == "__main__":
    main()
