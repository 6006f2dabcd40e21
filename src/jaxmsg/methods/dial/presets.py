"""The named methods."""

from jaxmsg.methods.dial.trainer import QTrainer
from jaxmsg.methods.method import Method

# A random word garbles the channel, where a random action only tests a value.
_LITTLE_EXPLORING = {"agent.exploration": 0.1, "agent.final_exploration": 0.02}
METHODS = {
    "dial": Method("Q-learning; gradients cross a noisy channel", QTrainer, {"channel.kind": "dru"}),
    "rial": Method(
        "Q-learning; a message is one more action", QTrainer, {"channel.kind": "chosen", **_LITTLE_EXPLORING}
    ),
    "silent": Method("Q-learning with no messages", QTrainer, {"channel.kind": "none"}),
}
