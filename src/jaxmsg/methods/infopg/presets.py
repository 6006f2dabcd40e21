"""The named methods."""

from jaxmsg.methods.infopg.trainer import InfoPGTrainer
from jaxmsg.methods.method import Method

METHODS = {
    "adv-infopg": Method("k rounds of messages; actions are weighed by their advantage", InfoPGTrainer),
    "infopg": Method(
        "k rounds of messages; no action is ever pushed down",
        InfoPGTrainer,
        {"agent.objective": "positive_return"},
    ),
    "silent": Method("k = 0: independent actor-critics", InfoPGTrainer, {"messages.sent": False}),
}
