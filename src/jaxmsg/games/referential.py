"""A referential game: name the target among candidates, with one token."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.core.draws import below, distinct
from jaxmsg.core.errors import InputError
from jaxmsg.core.settings import setting
from jaxmsg.data.entities import read_entities, synthetic_entities
from jaxmsg.data.examples import WithExamples
from jaxmsg.games.graphs import Graph

_MOST_PROTOTYPE_FLOATS = 2**18


class Round(NamedTuple):
    """`candidates` [K, D] have the target first; the listener sees `shuffled`, with it at `answer`."""

    classes: Array
    candidates: Array
    shuffled: Array
    answer: Array


class Referential(WithExamples):
    agents: int = setting(8, "number of speakers, and of listeners", ge=1, le=1024)
    candidates: int = setting(2, "entities in a game, the target among them", ge=2, le=1024)
    vocabulary: int = setting(10, "number of tokens that a speaker can send", ge=1, le=100_000)
    same_class: bool = setting(False, "draw all candidates from one class, and not from different ones")
    data: str = setting(
        "synthetic", "synthetic, a .npz or .csv of features, an IDX folder, or an image folder"
    )
    classes: int = setting(26, "number of classes in the synthetic data", ge=1, le=1024)
    features: int = setting(64, "floats in a synthetic entity", ge=2, le=4096)
    spread: float = setting(0.5, "deviation of a synthetic entity around its class's prototype", ge=0)
    population: Graph = Graph()
    centre: Array | None = None

    def check(self) -> None:
        if self.classes * self.features > _MOST_PROTOTYPE_FLOATS:
            raise InputError(f"game.classes x game.features is over the limit of {_MOST_PROTOTYPE_FLOATS:,}")

    def loaded(self) -> Self:
        self.population.pairs(self.agents)
        if self.data.strip().lower() == "synthetic":
            game = self.holding("synthetic", synthetic_entities(self.classes, self.features, self.spread))
        else:
            game = self.holding(*read_entities(self.data, self.checksum))
        counts, rows = np.asarray(game.counts), np.asarray(game.rows)
        if self.same_class and counts.min() < self.candidates:
            raise InputError(
                f"{game.data}: with game.same_class, {game.class_names[counts.min(axis=0).argmin()]!r} "
                f"needs {self.candidates} examples to train on and as many to hold out"
            )
        if not self.same_class and len(game.class_names) < self.candidates:
            raise InputError(
                f"{game.data} has too few classes for game.candidates={self.candidates}: "
                f"{', '.join(game.class_names)}"
            )
        return game.replace(centre=rows[: counts[0].sum()].mean(axis=0, dtype=np.float64).astype(np.float32))

    def draw(self, key: Array) -> Round:
        for_classes, for_members, for_order = jax.random.uniform(key, (3, self.candidates))
        if self.same_class:
            classes = jnp.full(self.candidates, below(for_classes[0], len(self.class_names)))
            first, count = self.span(classes[0])
            rows = first + distinct(for_members, count)
        else:
            classes = distinct(for_classes, len(self.class_names))
            rows = self.member(classes, for_members)
        order = distinct(for_order, self.candidates)
        return Round(classes, self.entity(rows), self.entity(rows[order]), order.argmin())

    def entity(self, row: Array) -> Array:
        """A row's features, scaled to unit length after removing the uninformative training mean."""
        centred = self.example(row) - jnp.asarray(self.centre)
        return centred / jnp.linalg.norm(centred, axis=-1, keepdims=True).clip(1e-30)
