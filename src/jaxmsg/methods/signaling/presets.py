"""Each named method is a few keys, so an ablation changes one of them."""

from typing import Any

from jaxmsg.methods.method import Method
from jaxmsg.methods.signaling.trainer import SignalingTrainer


def _method(summary: str, objective: str, form: str, **sender: Any) -> Method:
    keys = {f"sender.{name}": value for name, value in sender.items()}
    return Method(summary, SignalingTrainer, {"sender.objective": objective, "obedience.form": form, **keys})


METHODS = {
    "sgoc": _method("signaling gradient with obedience constraints", "signaling", "signal"),
    "direct": _method("recommends actions, under obedience by action", "direct", "action"),
    "sg": _method("signaling gradient alone", "signaling", "none"),
    # Revival reads every signal's payoff, which would make this more than a plain policy gradient.
    "pgoc": _method("policy gradient with obedience constraints", "policy-gradient", "signal", revival=0),
    "pg": _method("policy gradient: the signal is an ordinary action", "policy-gradient", "none", revival=0),
    "dial": _method(
        "the receiver's loss trains the sender through a DRU",
        "dial",
        "none",
        entropy=0,
        final_entropy=0,
        revival=0,
    ),
    "honest": _method("a fixed sender that reveals the receiver's best action", "honest", "none"),
    "silent": _method("a fixed sender that reveals nothing", "silent", "none"),
}
