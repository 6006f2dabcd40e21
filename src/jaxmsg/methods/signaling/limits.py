"""Combinations of settings that cannot work, and sizes past the stated limits."""

from collections.abc import Iterator

import numpy as np

from jaxmsg.games.signaling.interface import MOST_SIGNALS, SignalingGame
from jaxmsg.games.signaling.table import TableGame
from jaxmsg.methods.signaling.obedience import Obedience
from jaxmsg.methods.signaling.receiver import Receiver
from jaxmsg.methods.signaling.sender import Sender

MOST_SITUATIONS = 2**20
MOST_BATCH_STEPS = 2**24
MOST_RECEIVER_DISCOUNT = 0.999
# Payoffs that differ by this share of their size keep two digits of that difference in 32 bits.
_FINEST_DIFFERENCE = 1e-5


def conflicts(game: SignalingGame, sender: Sender, receiver: Receiver, obedience: Obedience) -> Iterator[str]:
    layout, objective, signals = game.layout, sender.objective, sender.signal_count(game)
    if objective in ("direct", "honest") and layout.signals < layout.actions:
        yield f"the {objective} sender needs {layout.actions} signals; the game has {layout.signals}"
    if objective == "honest" and (layout.view_sizes is not None or layout.heads < layout.receivers):
        yield "the honest sender needs to see the whole state, and to have a private signal for each receiver"
    if obedience.form != "none" and not sender.learns:
        yield f"the {objective} sender does not learn, so obedience.form must be none"
    if sender.estimator == "gumbel" and objective != "signaling":
        yield "sender.estimator=gumbel applies only to the signaling gradient (sg and sgoc)"
    for agent in (sender, receiver):
        if agent.network != "mlp" and not (layout.grid and layout.state_sizes):
            yield f"network={agent.network} needs a game on a grid"
    if receiver.memory and (receiver.network != "mlp" or sender.estimator == "gumbel" or objective == "dial"):
        yield "receiver.memory needs receiver.network=mlp, and works with neither dial nor gumbel"
    if signals > MOST_SIGNALS:
        yield f"the sender needs {signals:,} signals, over the limit of {MOST_SIGNALS:,}"
    if (situations := layout.observations * signals) > MOST_SITUATIONS:
        yield (
            f"a receiver has {situations:,} pairs of observation and signal, over the limit of "
            f"{MOST_SITUATIONS:,}; use fewer signals or let it see less"
        )


def conflicts_in_new_runs(game: SignalingGame, sender: Sender, receiver: Receiver) -> Iterator[str]:
    layout = game.layout
    if (signals := sender.signal_count(game)) > layout.signals:
        yield (
            f"a public recommendation to {layout.receivers} receivers needs {signals:,} signals; the game "
            f"has {layout.signals}, so give it more, or use sgoc"
        )
    if layout.horizon > 1 and receiver.discount > MOST_RECEIVER_DISCOUNT:
        yield (
            f"receiver.discount={receiver.discount}: must be at most {MOST_RECEIVER_DISCOUNT}, since scoring "
            "looks ahead until rewards no longer count"
        )
    if isinstance(game, TableGame):
        yield from _unresolved_payoffs(game)


def _unresolved_payoffs(game: TableGame) -> Iterator[str]:
    """Compare the size of the states' best payoffs with how far the other actions typically fall short."""
    sequential = game.horizon > 1 and game.transition is not None
    met = (np.asarray(game.initial) > 0) | (sequential and np.any(np.asarray(game.transition), axis=(0, 1)))
    for field in ("sender_reward", "receiver_reward"):
        table = np.asarray(getattr(game, field))[met]
        # In a sequential game, payoffs that no action changes still make one state better than another.
        rows = table.T if sequential and not np.ptp(table, axis=1).any() else table
        ranked = np.sort(rows, axis=1)
        best = ranked[:, -1]
        worse = np.sum(ranked < best[:, None], axis=1)
        # The median, so that a ruinous action does not pass for the stakes.
        shortfall = best - ranked[np.arange(len(rows)), worse // 2]
        sizes = np.abs(best) * (worse > 0)
        if shortfall.sum() < _FINEST_DIFFERENCE * sizes.sum():
            worst = sizes.argmax()
            yield (
                f"{field}: payoffs near {best[worst]:.6g} that differ by only {shortfall[worst]:.3g} are too "
                "close for training, which is in 32 bits; subtract a constant from them"
            )
