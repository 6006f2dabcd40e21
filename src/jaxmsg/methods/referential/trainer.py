"""In each update one speaker and one listener play a batch, learn, and advise their neighbours."""

from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.core.drawing import Picture
from jaxmsg.core.draws import below
from jaxmsg.core.errors import InputError
from jaxmsg.core.settings import setting
from jaxmsg.core.trainer import Metrics, Milestone, Trainer
from jaxmsg.games.graphs import Graph, Neighbours
from jaxmsg.games.referential import Referential, Round
from jaxmsg.learning.distributions import sample
from jaxmsg.learning.learner import Learner
from jaxmsg.learning.models import Model
from jaxmsg.methods.referential.networks import InformedSpeaker, Listener, PlainSpeaker
from jaxmsg.methods.referential.role import Games, Population, Role

_MOST_BATCH_CANDIDATES = 2**22
_GAMES_AT_ONCE = 32
_SPEAKERS_SHOWN = 2


class Player(Learner):
    learning_rate: float = 0.01
    anneal: float = 0.7
    beta2: float = 0.999
    clip: float = 1000.0
    speaker: Literal["plain", "informed"] = setting("plain", "the speaker's network")
    width: int = setting(50, "floats in an embedding", ge=1, le=4096)
    temperature: float = setting(1.0, "softmax temperature of the speaker's policy", gt=0)
    entropy: float = setting(0.01, "entropy bonus", ge=0)


class PopulationState(NamedTuple):
    key: Array
    step: Array
    speakers: Population
    listeners: Population


class PopulationTrainer(Trainer):
    """Speakers and listeners that learn a referential game by REINFORCE, with or without advice."""

    game: Referential
    updates: int = 10_000
    evaluations: int = 200
    episodes: int = setting(32, "games that one pair plays in an update", ge=1)
    scoring_episodes: int = setting(2048, "held-out games behind each score", ge=1, le=2**24)
    agent: Player = Player()
    advises: bool = setting(True, "whether players advise their neighbours in the advice graph")
    advice: Graph = Graph()

    def check(self) -> None:
        if (count := self.episodes * self.game.candidates) > _MOST_BATCH_CANDIDATES:
            raise InputError(
                f"a batch has {count:,} candidates, over the limit of {_MOST_BATCH_CANDIDATES:,}"
            )

    def loaded(self) -> "PopulationTrainer":
        self.advice.links(self.game.agents)
        return self

    @property
    def reported(self) -> tuple[str, ...]:
        return ("score", "tokens_used", "agreement")

    @property
    def steps_per_update(self) -> int:
        return self.episodes

    @property
    def animated(self) -> bool:
        return False

    def roles(self, progress: Array | float = 0.0) -> tuple[Role, Role]:
        game, agent = self.game, self.agent
        candidates = jax.ShapeDtypeStruct((1, game.candidates, jnp.shape(game.rows)[-1]), jnp.float32)  # type: ignore[arg-type]
        networks = (InformedSpeaker if agent.speaker == "informed" else PlainSpeaker, Listener)
        example = (candidates, jax.ShapeDtypeStruct((1,), jnp.int32))
        models = [
            Model(kind(agent.width, game.vocabulary), example, agent.transformation(progress))
            for kind in networks
        ]
        return Role(models[0], game.agents, agent.temperature), Role(models[1], game.agents)

    def init(self, key: Array) -> PopulationState:
        keys, (speaker, listener) = jax.random.split(key, 3), self.roles()
        return PopulationState(keys[0], jnp.zeros((), int), speaker.init(keys[1]), listener.init(keys[2]))

    def pair(self, uniform: Array) -> tuple[Array, Array]:
        """Draw a speaker uniformly, and then one of the listeners that it is linked to."""
        partners = Neighbours.of(self.game.population.pairs(self.game.agents))
        speaker = below(uniform[0], self.game.agents)
        slot = below(uniform[1], jnp.asarray(partners.real.sum(axis=1))[speaker])
        return speaker, jnp.asarray(partners.indices)[speaker, slot]

    def update(self, state: PopulationState) -> tuple[PopulationState, Metrics]:
        key, round_key, luck_key = jax.random.split(state.key, 3)
        rounds, luck = (
            _rounds(self.game, round_key, self.episodes),
            jax.random.uniform(luck_key, (2, self.episodes + 1)),
        )
        (speaker, listener), (teller, guesser) = self.roles(state.step / self.updates), self.pair(luck[:, 0])
        said = speaker.log_policy(state.speakers.weights.parameters[teller], rounds.candidates, rounds.answer)
        tokens = sample(said, luck[0, 1:])
        picked = listener.log_policy(state.listeners.weights.parameters[guesser], rounds.shuffled, tokens)
        picks = sample(picked, luck[1, 1:])
        rewards = 1.0 * (picks == rounds.answer)

        how = (
            Neighbours.of(self.advice.links(self.game.agents) & self.advises),
            self.agent.entropy,
            state.step,
        )
        speakers, to_speakers = speaker.learn(
            state.speakers, teller, Games(rounds.candidates, tokens, tokens, rewards), *how
        )
        listeners, to_listeners = listener.learn(
            state.listeners, guesser, Games(rounds.shuffled, tokens, picks, rewards), *how
        )
        metrics = {"training_success": rewards.mean(), "advised_rows": to_speakers + to_listeners}
        return PopulationState(key, state.step + 1, speakers, listeners), metrics

    def evaluate(self, state: PopulationState) -> Metrics:
        """Greedy play on held-out entities.

        Every linked speaker and listener play equally often. If there are too many pairs for that, a
        stratified sample of them plays. `tokens_used` is the exponential of the entropy of the tokens sent,
        and `agreement` the chance that two different speakers send the same one.
        """
        edges, agents = np.argwhere(self.game.population.pairs(self.game.agents)), self.game.agents
        batches = -(-self.scoring_episodes // _GAMES_AT_ONCE)
        batches = batches // len(edges) * len(edges) or batches
        key, luck_key = jax.random.split(jax.random.fold_in(state.key, 2**30))
        for_edge, for_peer = jax.random.uniform(luck_key, (2, batches))
        stratum = np.arange(batches + 1) * len(edges) // batches
        pairs = jnp.asarray(edges)[stratum[:-1] + below(for_edge, jnp.diff(stratum).clip(1))]
        peers = (pairs[:, 0] + 1 + below(for_peer, max(agents - 1, 1))) % agents

        def play(given: tuple[Array, ...]) -> tuple[Array, ...]:
            key, (teller, guesser), peer = given
            rounds = _rounds(self.game.held_out(), key, _GAMES_AT_ONCE)
            tokens = self.tokens(state, teller, rounds)
            hits = self.picks(state, guesser, rounds, tokens) == rounds.answer
            return hits, tokens, tokens == self.tokens(state, peer, rounds)

        hits, tokens, agreed = jax.lax.map(play, (jax.random.split(key, batches), pairs, peers))
        usage = jnp.bincount(tokens.ravel(), length=self.game.vocabulary) / tokens.size
        used = jnp.exp(jax.scipy.special.entr(usage).sum())
        return {"score": hits.mean(), "tokens_used": used, "agreement": agreed.mean()}

    def tokens(self, state: PopulationState, speaker: Array | int, rounds: Round) -> Array:
        parameters = state.speakers.weights.parameters[speaker]
        return self.roles()[0].model.apply(parameters, rounds.candidates, rounds.answer).argmax(axis=-1)

    def picks(self, state: PopulationState, listener: Array | int, rounds: Round, tokens: Array) -> Array:
        parameters = state.listeners.weights.parameters[listener]
        return self.roles()[1].model.apply(parameters, rounds.shuffled, tokens).argmax(axis=-1)

    def policies(self, state: PopulationState) -> dict[str, Array]:
        """Pr(token | target's class) [classes, tokens], over all speakers and for each of the first two."""
        classes, agents = len(self.game.class_names), self.game.agents
        keys = jax.random.split(jax.random.fold_in(state.key, 2**30), min(64 * classes, 4096))

        def speak(keys: Array) -> tuple[Array, Array]:
            rounds = jax.vmap(self.game.held_out().draw)(keys)
            tokens = jax.lax.map(lambda speaker: self.tokens(state, speaker, rounds), jnp.arange(agents))
            return rounds.classes[:, 0], tokens

        # A few games at a time, since each holds all its candidates and a logit for every token.
        targets, tokens = jax.lax.map(speak, keys.reshape(-1, _GAMES_AT_ONCE, *keys.shape[1:]))
        targets, tokens = targets.ravel(), tokens.swapaxes(0, 1).reshape(agents, -1)

        def shares(tokens: Array) -> Array:
            counts = jnp.zeros((classes, self.game.vocabulary)).at[targets, tokens].add(1)
            return counts / counts.sum(axis=1, keepdims=True).clip(1)

        own = {
            f"lexicon_{speaker}": shares(tokens[speaker]) for speaker in range(min(agents, _SPEAKERS_SHOWN))
        }
        return {"lexicon": shares(tokens), **own}

    def pictures(self) -> list[Picture]:
        shown = range(_SPEAKERS_SHOWN if self.game.agents > 1 else 0)
        titles = {"lexicon": "all speakers"} | {
            f"lexicon_{speaker}": f"speaker {speaker}" for speaker in shown
        }
        return [
            Picture(table, title, "target's class", "token", self.game.class_names)
            for table, title in titles.items()
        ]

    def milestones(self) -> list[Milestone]:
        return [Milestone("games_per_agent_to_0.9", 0.9, self.episodes / self.game.agents)]


def _rounds(game: Referential, key: Array, count: int) -> Round:
    return jax.vmap(game.draw)(jax.random.split(key, count))
