"""Small tables of which signals are sent in which states, and which actions follow each signal."""

import jax
from jax import Array

from jaxmsg.core.drawing import Picture
from jaxmsg.exact.scoring import Visits
from jaxmsg.games.signaling.interface import SignalingGame

_MOST_CODES = 4
_MOST_ROWS = 256
_MOST_SITUATIONS_APART = 16


def language_tables(game: SignalingGame, visits: Visits) -> dict[str, Array]:
    """Averages over visited states, for the first receiver. A row that never occurs is NaN."""
    mass = visits.times[:, None] * visits.scheme
    tables = {}
    for code, size in _shown_codes(game):
        sent = jax.ops.segment_sum(mass, visits.states[:, code], size)
        tables[f"signal_by_code{code}"] = sent / sent.sum(axis=-1, keepdims=True)
    observations, signals, actions = visits.taken.shape
    apart = observations * signals <= _MOST_SITUATIONS_APART
    taken = visits.taken.reshape(-1, actions) if apart else visits.taken.sum(axis=0)
    return tables | {"action_by_signal": taken / taken.sum(axis=-1, keepdims=True)}


def language_pictures(game: SignalingGame, signals: int) -> list[Picture]:
    """The labels of `language_tables`."""
    names, observations = game.names, game.layout.observations
    pictures = []
    for code, _ in _shown_codes(game):
        alone = len(game.layout.state_sizes or ()) == 1
        name = names.codes[code] if names.codes else "state" if alone else f"state code {code}"
        rows = names.states if alone else ()
        pictures.append(Picture(f"signal_by_code{code}", f"signal by {name}", name, "signal", rows))
    heard, situations = "signal", []
    if observations > 1 and observations * signals <= _MOST_SITUATIONS_APART:
        seen = names.observations or range(observations)
        heard, situations = (
            "observation, signal",
            [f"{o}, {signal}" for o in seen for signal in range(signals)],
        )
    return [
        *pictures,
        Picture("action_by_signal", "action by signal", heard, "action", situations, names.actions),
    ]


def _shown_codes(game: SignalingGame) -> list[tuple[int, int]]:
    sizes = game.layout.state_sizes or ()
    return [(code, size) for code, size in enumerate(sizes) if size <= _MOST_ROWS][:_MOST_CODES]
