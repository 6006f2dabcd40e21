"""What CommNet and InfoPG share: rounds of messages along a graph, within each step."""

from typing import Self

import numpy as np

from jaxmsg.core.settings import Settings, setting
from jaxmsg.games.graphs import Graph
from jaxmsg.methods.team.actor_critic import ActorCritic


class Messages(Settings):
    sent: bool = setting(True, "false: agents hear nothing")
    rounds: int = setting(1, "rounds of messages before each action", ge=0, le=64)
    size: int = setting(20, "floats in a message", ge=1, le=4096)


class GraphTrainer(ActorCritic):
    messages: Messages = Messages()
    graph: Graph = Graph()
    # Without messages the best policy may be stochastic, and greedy scoring would understate it.
    greedy: bool = False

    def loaded(self) -> Self:
        self.links()  # refuses a graph that does not fit the team
        return self

    def links(self) -> np.ndarray:
        """Who hears whom, [listener, speaker]."""
        return self.graph.links(self.game.layout.agents)

    @property
    def message_size(self) -> int:
        return self.messages.size
