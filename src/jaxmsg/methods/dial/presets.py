"""The named methods."""

from jaxmsg.methods.dial.trainer import QTrainer
from jaxmsg.methods.method import Method

METHODS = {
    "dial": Method("Q-learning; gradients cross a noisy channel", QTrainer, {"channel.kind": "dru"}),
    "rial": Method("Q-learning; a message is one more action", QTrainer, {"channel.kind": "chosen"}),
    "silent": Method("Q-learning with no messages", QTrainer, {"channel.kind": "none"}),
}
