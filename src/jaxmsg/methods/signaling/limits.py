"""Combinations of settings that cannot work, and sizes past the stated limits."""

import numpy as np

from jaxmsg.core.errors import InputError
from jaxmsg.games.signaling.interface import MOST_SIGNALS, SignalingGame
from jaxmsg.games.signaling.table import TableGame
from jaxmsg.methods.signaling.obedience import Obedience
from jaxmsg.methods.signaling.receivers import Receiver
from jaxmsg.methods.signaling.sender import Sender

MOST_SITUATIONS = 2**20
MOST_BATCH_STEPS = 2**24
MOST_RECEIVER_DISCOUNT = 0.999
# Payoffs that differ by this share of their size keep two digits of that difference in 32 bits.
_FINEST_DIFFERENCE = 1e-5


def check_parts(game: SignalingGame, sender: Sender, receiver: Receiver, obedience: Obedience) -> None:
    layout, objective, estimator = game.layout, sender.objective, sender.estimator
    objective.check_layout(layout)
    sender.check_layout(layout)
    receiver.check_game(game)
    if obedience.form.constrains and not sender.learns:
        raise InputError(f"the {objective.name} sender does not learn, so obedience.form must be none")
    if estimator.differentiates_receiver and not objective.through_receiver:
        raise InputError(
            f"sender.estimator={estimator.name} applies only to the signaling gradient (sg and sgoc)"
        )
    if receiver.remembers and (estimator.differentiates_receiver or objective.follows_receiver_loss):
        raise InputError("receiver.memory works with neither dial nor gumbel")
    if (signals := sender.signal_count(game)) > MOST_SIGNALS:
        raise InputError(f"the sender needs {signals:,} signals, over the limit of {MOST_SIGNALS:,}")
    if (situations := layout.observations * signals) > MOST_SITUATIONS:
        raise InputError(
            f"a receiver has {situations:,} pairs of observation and signal, over the limit of "
            f"{MOST_SITUATIONS:,}; use fewer signals or let it see less"
        )


def check_new_run(game: SignalingGame, sender: Sender, receiver: Receiver) -> None:
    layout = game.layout
    if (signals := sender.signal_count(game)) > layout.signals:
        raise InputError(
            f"the {sender.objective.name} sender needs {signals:,} signals; the game has {layout.signals}, "
            "so give it more, or use sgoc"
        )
    if layout.horizon > 1 and receiver.discount > MOST_RECEIVER_DISCOUNT:
        raise InputError(
            f"receiver.discount={receiver.discount}: must be at most {MOST_RECEIVER_DISCOUNT}, since scoring "
            "looks ahead until rewards no longer count"
        )
    if isinstance(game, TableGame):
        _check_payoffs_resolve(game)


def _check_payoffs_resolve(game: TableGame) -> None:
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
            raise InputError(
                f"{field}: payoffs near {best[worst]:.6g} that differ by only {shortfall[worst]:.3g} are too "
                "close for training, which is in 32 bits; subtract a constant from them"
            )
