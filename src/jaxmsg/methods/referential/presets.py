"""The named methods."""

from jaxmsg.methods.method import Method
from jaxmsg.methods.referential.trainer import PopulationTrainer

METHODS = {
    "advising": Method("players show their neighbours what worked", PopulationTrainer),
    "reinforce": Method("no advice", PopulationTrainer, {"advises": False}),
}
