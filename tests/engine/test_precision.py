"""An accelerator may round the products inside learning networks, and no others."""

import runpy

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmsg
from jaxmsg.learning.models import Model
from jaxmsg.learning.networks import MLP

pytestmark = pytest.mark.usefixtures("unoptimised")
FINE = 1 + 2**-12  # which both TF32 and bfloat16 round to 1


class Products(jaxmsg.Trainer):
    """Multiplies FINE by 1 in a network and outside one, at each stage of a run."""

    steps_per_update = 1

    def products(self):
        model, inputs = Model(MLP(None, (), 1), jax.ShapeDtypeStruct((1, 1), float), None), jnp.ones((1, 1))
        fine = inputs * FINE
        inside, slope = jax.value_and_grad(lambda flat: model.apply(flat, fine).sum())(jnp.array([0.0, 1.0]))
        return {"inside": inside, "slope": slope[1], "score": (fine @ inputs).sum()}

    def init(self, key):
        return self.products()

    def update(self, state):
        return state, {f"learning_{name}": value for name, value in self.products().items()}

    def evaluate(self, state):
        return self.products() | {"first": state["score"]}

    def policies(self, state):
        return self.products()


@pytest.fixture
def rounded_products(root):
    return runpy.run_path(root / "experiments" / "rounded_products.py")["rounded_products"]


@pytest.mark.parametrize(
    ("kind", "asked", "in_networks"), [("bfloat16", "", 1), ("tf32", "", 1), ("tf32", "highest", FINE)]
)
def test_only_a_learning_network_is_rounded(rounded_products, monkeypatch, kind, asked, in_networks):
    monkeypatch.setenv("JAX_DEFAULT_MATMUL_PRECISION", asked)
    with rounded_products(kind):
        results = jaxmsg.train(Products(updates=1), seeds=1)
    last = results.curves.iloc[-1]
    np.testing.assert_allclose(last[["learning_inside", "learning_slope"]].tolist(), in_networks)
    np.testing.assert_allclose(last[["learning_score", "inside", "slope", "score", "first"]].tolist(), FINE)
    assert results.policy()["inside"] == FINE


@pytest.mark.slow
def test_persuasion_is_learned_with_products_rounded_to_bfloat16(rounded_products):
    with rounded_products("bfloat16"):
        results = jaxmsg.train("recommendation-letter", "direct", 4, runs_per_device=2)
    np.testing.assert_allclose(results.summary["sender_return"], 2 / 3 - 0.01, atol=0.015)
