"""Every method's name. A method is a trainer with a few keys changed, so an ablation changes one of them."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from jaxmsg.core.trainer import Trainer
from jaxmsg.methods.referential.trainer import PopulationTrainer
from jaxmsg.methods.signaling.trainer import SignalingTrainer
from jaxmsg.methods.team.commnet.trainer import CommNetTrainer
from jaxmsg.methods.team.dial.trainer import QTrainer
from jaxmsg.methods.team.infopg.trainer import InfoPGTrainer
from jaxmsg.methods.team.rfm.a2c import A2CTrainer, AugmentedTrainer
from jaxmsg.methods.team.rfm.predictor import PredictorTrainer


class Method(NamedTuple):
    """`trainer(game=...)` makes the trainer, and `keys` are what the name changes in it."""

    summary: str
    trainer: Callable[..., Trainer]
    keys: Mapping[str, Any] = {}


def _signaling(summary: str, objective: str, form: str, **sender: Any) -> Method:
    keys = {f"sender.{name}": value for name, value in sender.items()}
    return Method(summary, SignalingTrainer, {"sender.objective": objective, "obedience.form": form, **keys})


SIGNALING = {
    "sgoc": _signaling("signaling gradient with obedience constraints", "signaling", "signal"),
    "direct": _signaling("recommends actions, under obedience by action", "direct", "action"),
    "sg": _signaling("signaling gradient alone", "signaling", "none"),
    "pgoc": _signaling("policy gradient with obedience constraints", "policy-gradient", "signal"),
    "pg": _signaling("policy gradient: the signal is an ordinary action", "policy-gradient", "none"),
    "dial": _signaling(
        "the receiver's loss trains the sender through a DRU",
        "dial",
        "none",
        entropy=0,
        final_entropy=0,
        revival=0,
    ),
    "honest": _signaling("a fixed sender that reveals the receiver's best action", "honest", "none"),
    "silent": _signaling("a fixed sender that reveals nothing", "silent", "none"),
}


# A random word garbles the channel, where a random action only tests a value.
_LITTLE_EXPLORING = {"agent.exploration": 0.1, "agent.final_exploration": 0.02}
DIAL = {
    "dial": Method("Q-learning; gradients cross a noisy channel", QTrainer, {"channel.kind": "dru"}),
    "rial": Method(
        "Q-learning; a message is one more action", QTrainer, {"channel.kind": "chosen", **_LITTLE_EXPLORING}
    ),
    "silent": Method("Q-learning with no messages", QTrainer, {"channel.kind": "none"}),
}


COMMNET = {
    "commnet": Method("agents hear the mean of the others' hidden states", CommNetTrainer),
    "silent": Method("the same network, hearing nothing", CommNetTrainer, {"messages.sent": False}),
}


REFERENTIAL = {
    "advising": Method("players show their neighbours what worked", PopulationTrainer),
    "reinforce": Method("no advice", PopulationTrainer, {"advises": False}),
}


INFOPG = {
    "adv-infopg": Method("k rounds of messages; actions are weighed by their advantage", InfoPGTrainer),
    "infopg": Method(
        "k rounds of messages; no action is ever pushed down",
        InfoPGTrainer,
        {"agent.objective": "positive_return"},
    ),
    "silent": Method("k = 0: independent actor-critics", InfoPGTrainer, {"messages.sent": False}),
}


_PREDICTORS = {
    "rfm": "predict a team with a recurrent graph network",
    "feed-forward": "the same with no memory",
    "no-relation": "the same with no edges",
    "mlp-lstm": "an LSTM over all features at once",
    "vain": "attention over the entities",
    "nri": "a graph network that infers each edge's type",
}
RFM = {
    "a2c": Method("independent actor-critics", A2CTrainer),
    "rfm-a2c": Method("actor-critics that read their own RFM's predictions", AugmentedTrainer),
    **{
        kind: Method(summary, PredictorTrainer, {"model.kind": kind}) for kind, summary in _PREDICTORS.items()
    },
}
