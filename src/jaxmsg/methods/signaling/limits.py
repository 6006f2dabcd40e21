"""Combinations of settings that cannot work, and sizes past the stated limits."""

from collections.abc import Iterator

from jaxmsg.games.signaling import SignalingGame
from jaxmsg.methods.signaling.obedience import Obedience
from jaxmsg.methods.signaling.receiver import Receiver
from jaxmsg.methods.signaling.sender import Sender

MOST_SITUATIONS = 2**20
MOST_SIGNALS = 4096
MOST_BATCH_STEPS = 2**24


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
