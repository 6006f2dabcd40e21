"""The named methods."""

from jaxmsg.methods.commnet.trainer import CommNetTrainer
from jaxmsg.methods.method import Method

METHODS = {
    "commnet": Method("agents hear the mean of the others' hidden states", CommNetTrainer),
    "silent": Method("the same network, hearing nothing", CommNetTrainer, {"messages.sent": False}),
}
