"""The networks that a key can choose for a policy and its critics."""

import abc
from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.core.errors import InputError
from jaxmsg.core.parts import Opaque, Part
from jaxmsg.learning.networks import MLP, Activation, ConvNet, GridNet, Recurrent, one_hot


class Inputs(NamedTuple):
    """What a network reads: one `example`, and the `sizes` of its codes (None for floats).

    On a `grid`, `cells` are the codes that are cells, and `links` the pairs of them that matter to
    each other (by default, the first with every other). `memory` asks for a GRU of that size.
    """

    example: jax.ShapeDtypeStruct
    sizes: tuple[int, ...] | None
    grid: tuple[int, int] | None = None
    cells: tuple[int, ...] = ()
    links: tuple[tuple[int, int], ...] = ()
    memory: int = 0


class Network(Part, abc.ABC):
    """A key of this kind also takes a flax module, which maps floats [N, inputs] to features [N, any]."""

    needs_grid: ClassVar[bool] = False
    takes_memory: ClassVar[bool] = False

    @abc.abstractmethod
    def module(
        self, inputs: Inputs, hidden: tuple[int, ...], outputs: int, activation: Activation
    ) -> nn.Module:
        """Maps codes or floats [..., k] to [..., outputs]."""

    @classmethod
    def adopt(cls, foreign: Any) -> "Network | None":
        module = foreign() if isinstance(foreign, type) and issubclass(foreign, nn.Module) else foreign
        return FlaxNetwork(_torso=Opaque(module)) if isinstance(module, nn.Module) else None


class MLPNetwork(Network, name="mlp"):
    takes_memory: ClassVar[bool] = True

    def module(
        self, inputs: Inputs, hidden: tuple[int, ...], outputs: int, activation: Activation
    ) -> nn.Module:
        if inputs.memory:
            return Recurrent(inputs.sizes or (), inputs.memory, hidden, outputs, activation)
        return MLP(inputs.sizes, hidden, outputs, activation)


class GridNetwork(Network, name="grid"):
    needs_grid: ClassVar[bool] = True

    def module(
        self, inputs: Inputs, hidden: tuple[int, ...], outputs: int, activation: Activation
    ) -> nn.Module:
        assert inputs.sizes and inputs.grid
        links = inputs.links or tuple((inputs.cells[0], other) for other in inputs.cells[1:])
        return GridNet(inputs.sizes, inputs.grid, inputs.cells, links, hidden, outputs, activation)


class ConvNetwork(Network, name="conv"):
    needs_grid: ClassVar[bool] = True

    def module(
        self, inputs: Inputs, hidden: tuple[int, ...], outputs: int, activation: Activation
    ) -> nn.Module:
        assert inputs.sizes and inputs.grid
        return ConvNet(inputs.sizes, inputs.grid, hidden, outputs, activation)


class FlaxNetwork(Network):
    _torso: Opaque

    def module(
        self, inputs: Inputs, hidden: tuple[int, ...], outputs: int, activation: Activation
    ) -> nn.Module:
        return _WithHead(self._torso, inputs.sizes, outputs)


class _WithHead(nn.Module):
    """A user's module and then a linear layer, so that one module serves a policy and its critics."""

    torso: Opaque
    sizes: tuple[int, ...] | None
    outputs: int

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        if self.sizes and not jnp.issubdtype(inputs.dtype, jnp.floating):
            inputs = one_hot(inputs, self.sizes)
        features = self.torso.value.copy(name="torso")(inputs.reshape(-1, inputs.shape[-1]))
        if features.ndim != 2:
            raise InputError(f"a flax module must give features [N, any number], not {features.shape}")
        return MLP(None, (), self.outputs)(features).reshape(*inputs.shape[:-1], self.outputs)
