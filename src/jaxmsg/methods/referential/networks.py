"""Speakers and listeners. Each maps candidates [E, K, D] and tokens [E] to logits. No layer has a bias."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

_FILTERS = 20


def _linear(outputs: int, values: Array) -> Array:
    return nn.Dense(outputs, use_bias=False)(values)


class PlainSpeaker(nn.Module):
    width: int
    vocabulary: int

    @nn.compact
    def __call__(self, candidates: Array, tokens: Array) -> Array:
        codes = nn.sigmoid(_linear(self.width, candidates))
        return _linear(self.vocabulary, codes.reshape(len(codes), -1))


class InformedSpeaker(nn.Module):
    """Compares the candidates feature by feature (Lazaridou et al. 2017)."""

    width: int
    vocabulary: int

    @nn.compact
    def __call__(self, candidates: Array, tokens: Array) -> Array:
        compared = nn.sigmoid(_linear(_FILTERS, _linear(self.width, candidates).swapaxes(1, 2)))
        return _linear(self.vocabulary, nn.sigmoid(_linear(1, compared)[..., 0]))


class Listener(nn.Module):
    width: int
    vocabulary: int

    @nn.compact
    def __call__(self, candidates: Array, tokens: Array) -> Array:
        meanings = self.param(
            "meanings", jax.nn.initializers.normal(self.width**-0.5), (self.vocabulary, self.width)
        )
        # Projecting the token into feature space costs one matrix product per game, not one per candidate.
        projection = self.param(
            "projection", nn.initializers.lecun_normal(), (candidates.shape[-1], self.width)
        )
        return jnp.sum(candidates * (meanings[tokens] @ projection.T)[:, None], axis=-1)
