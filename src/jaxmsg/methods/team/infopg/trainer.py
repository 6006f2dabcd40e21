"""For k rounds each agent updates a latent vector, its guess, with its neighbours'. Then it acts."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.core.batching import merge_outer
from jaxmsg.core.drawing import Diagram
from jaxmsg.core.settings import setting
from jaxmsg.core.trainer import Metrics
from jaxmsg.games.graphs import Graph, Neighbours
from jaxmsg.games.team.wiring import not_faulty, with_faulty
from jaxmsg.learning.distributions import legal_log_policy
from jaxmsg.methods.team.actor_critic import Call, TeamState
from jaxmsg.methods.team.graph_trainer import GraphTrainer, Messages
from jaxmsg.methods.team.infopg import information
from jaxmsg.methods.team.reasoner import Reasoner
from jaxmsg.methods.team.rollout import begin, draw_starts, rollout

# The information measures sample about this many steps, from at least this many parallel episodes.
_SAMPLED_STEPS, _FEWEST_EPISODES = 8192, 32
_SITUATIONS, _SUBSTITUTES = 128, 32
_MOST_EDGES_IN_COLUMNS = 32


class Guesses(Messages):
    """InfoPG's messages are the agents' latent guesses, and `rounds` is the paper's k."""

    detach: bool = setting(False, "stop gradients at messages, so each agent learns only from its own loss")

    @property
    def k(self) -> int:
        return self.rounds * self.sent


class InfoPGTrainer(GraphTrainer):
    """InfoPG and Adv. InfoPG: actor-critics that exchange latent guesses before each action."""

    messages: Guesses = Guesses()
    graph: Graph = Graph(shape="path")

    @property
    def reported(self) -> tuple[str, ...]:
        lasts, faulty = self.game.layout.horizon > 1, self.game.faulty >= 0
        return ("score", *["episode_length"] * lasts, "influence", *["faulty_influence"] * faulty)

    def network(self) -> nn.Module:
        layout, hidden = self.game.layout, (self.agent.width,) * self.agent.depth
        return Reasoner(layout.observation_sizes, hidden, self.messages.size, layout.actions)

    def think(self, call: Call, seen: Array, forged: Array | None) -> tuple[Array, Array]:
        guesses, values = call("guess", seen)
        return self.refine(call, guesses, forged), values

    def refine(self, call: Call, guesses: Array, forged: Array | None) -> Array:
        """Logits from level-0 guesses [A, N, size]. Each round reads the guesses of the previous round."""
        neighbours = Neighbours.of(self.links())

        def one_round(guesses: Array, _: None) -> tuple[Array, None]:
            sent = with_faulty(self.game, guesses, forged)
            sent = jax.lax.stop_gradient(sent) if self.messages.detach else sent

            def listen(own: Array, slot: Any) -> tuple[Array, None]:
                return jnp.where(slot[1][:, None, None], call("listen", own, sent[slot[0]]), own), None

            return jax.lax.scan(listen, guesses, (neighbours.indices.T, neighbours.real.T), unroll=2)

        if self.messages.k:
            guesses, _ = jax.lax.scan(one_round, guesses, length=self.messages.k, unroll=2)
        return call("logits", guesses)

    def evaluate(self, state: TeamState) -> Metrics:
        """`influence` is a mean over pairs within k hops. The other means are over pairs of neighbours."""
        links, tables = self.links(), self.policies(state)
        heeded, metrics = links & not_faulty(self.game)[:, None], self.scores(state)
        reach = np.eye(len(links), dtype=bool)
        for _ in range(self.messages.k):
            reach |= heeded @ reach
        groups = {
            "influence": ("influence", reach & ~np.eye(len(links), dtype=bool)),
            "action_mi": ("action_mi", links),
        }
        if self.game.faulty >= 0:
            groups["faulty_influence"] = ("influence", heeded & ~not_faulty(self.game))
            groups["sound_influence"] = ("influence", heeded & not_faulty(self.game))
        for name, (table, pairs) in groups.items():
            metrics[name] = jnp.sum(tables[table], where=pairs) / max(pairs.sum(), 1)
        lower, upper = tables["mi_bounds"]
        metrics |= {"mi_lower_bound": lower, "mi_upper_bound": upper, "mi_bound_proxy": (lower + upper) / 2}
        if links.sum() <= 2 * _MOST_EDGES_IN_COLUMNS:
            metrics |= {f"influence_{j}_on_{i}": tables["influence"][i, j] for i, j in np.argwhere(heeded)}
            metrics |= {
                f"action_mi_{i}_{j}": tables["action_mi"][i, j] for i, j in np.argwhere(np.triu(links))
            }
        return metrics

    def policies(self, state: TeamState) -> dict[str, Array]:
        """`influence` [listener, speaker] and `action_mi` for every two agents, and the paper's bounds."""
        game, (start_key, play_key, key) = (
            self.game.for_scoring(),
            jax.random.split(self.scoring_key(state), 3),
        )
        length = max(game.layout.horizon, 32)  # so that every stage of an episode is seen
        starts = draw_starts(game, start_key, max(_SAMPLED_STEPS // length, _FEWEST_EPISODES))
        steps, _, _ = rollout(game, self.policy(state, game, starts), begin(game, starts), play_key, length)
        likeliest = steps.notes["probabilities"].max(axis=-1)[:, not_faulty(game)]
        return {
            "influence": self._influence(state, steps.notes, key),
            "action_mi": information.action_mi(merge_outer(steps.actions), game.layout.actions),
            "mi_bounds": jnp.stack(
                [bound.mean() for bound in information.mi_bounds(likeliest, game.layout.actions)]
            ),
        }

    def diagrams(self, state: TeamState, key: Array) -> list[Diagram]:
        tables = jax.device_get(jax.jit(type(self).policies)(self, state))

        def diagram(table: np.ndarray, **labels: str) -> Diagram:
            def draw(ax: Any) -> None:
                others = np.where(np.eye(len(table)), np.nan, table)
                ax.figure.colorbar(ax.imshow(others, "Blues", vmin=0), ax=ax, label="nats", shrink=0.7)
                ax.set(**labels)
                ax.locator_params(integer=True)

            return draw

        return [
            diagram(tables["influence"], title="message influence", xlabel="speaker", ylabel="listener"),
            diagram(
                tables["action_mi"], title="mutual information of actions", xlabel="agent", ylabel="agent"
            ),
        ]

    def _influence(self, state: TeamState, notes: dict[str, Any], key: Array) -> Array:
        """[listener, speaker], by swapping a speaker's level-0 guess or faulty message between states."""
        agents, call = self.game.layout.agents, self.stacked_model().caller(state.weights.parameters)
        if not self.messages.k:
            return jnp.zeros((agents, agents))
        picks = jax.random.randint(key, (_SITUATIONS,), 0, notes["seen"][:, 0, :, 0].size)
        guesses, _ = call("guess", merge_outer(notes["seen"])[:, picks])
        legal = merge_outer(notes["legal"])[:, picks]
        forged = None if notes["forged"] is None else jnp.concatenate(notes["forged"])[picks]

        def swapped(speaker: Array, shift: Array) -> Array:
            own = (jnp.arange(agents) == speaker)[:, None, None]
            said = None if forged is None else jnp.roll(forged, shift * (speaker == self.game.faulty), axis=0)
            logits = self.refine(call, jnp.where(own, jnp.roll(guesses, shift, axis=1), guesses), said)
            return jnp.exp(legal_log_policy(logits, legal))

        def of(speaker: Array) -> Array:
            policies = jax.lax.map(lambda shift: swapped(speaker, shift), 1 + jnp.arange(_SUBSTITUTES))
            return information.influence(policies).mean(axis=1)

        return jax.lax.map(of, jnp.arange(agents)).T * (
            not_faulty(self.game)[:, None] & ~np.eye(agents, dtype=bool)
        )
