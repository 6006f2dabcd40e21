"""Two rows of a table differ in what the user asked for, and in nothing else."""

import numpy as np
import pytest

import jaxmsg
from jaxmsg import Obedience, presets
from jaxmsg.api import request
from jaxmsg.api.unread import merge_unread
from jaxmsg.core.keys import values
from jaxmsg.methods.team.actor_critic import TeamAgent


def differences(game, ours, theirs):
    spec, name = presets.game_spec(game).offering(theirs)
    base, own = (values(spec.trainer(method, {})) for method in (ours, name))
    return {key: value for key, value in own.items() if key not in base or value != base[key]}


class Noted(Obedience):
    note: float = 1.0


class Renamed(jaxmsg.SignalingTrainer):
    obedience: Noted = Noted()


def test_a_subclassed_group_keeps_the_games_defaults_and_its_trainers():
    class Agent(TeamAgent):
        width = 7

    class Narrow(jaxmsg.CommNetTrainer):
        agent: Agent = Agent()

    assert differences("recommendation-letter", "sgoc", Renamed) == {"obedience.note": 1}
    assert differences("levers", "commnet", Narrow) == {"agent.width": 7}


def test_a_value_that_the_user_typed_beats_the_games_even_if_it_is_the_classs_default():
    class Typed(jaxmsg.SignalingTrainer):
        episodes: int = 64
        obedience: Obedience = Obedience(threshold=0.0).replace(lookahead=False)

    expected = {"episodes": 64, "obedience.threshold": 0, "obedience.lookahead": False}
    assert differences("recommendation-letter", "sgoc", Typed) == expected


@pytest.mark.usefixtures("unoptimised")
@pytest.mark.slow
def test_credibility_and_crossplay_take_a_method_that_is_a_class():
    results = jaxmsg.train("recommendation-letter", Renamed, 2, set={"updates": 2, "episodes": 8})
    own = jaxmsg.crossplay(results, method=Renamed)["sender_return"][[0, 3]]
    np.testing.assert_allclose(own, results.summary["sender_return"], rtol=1e-5)
    assert jaxmsg.credibility(results, 1, method=Renamed)["sender_return"].between(0.3, 0.7).all()


def test_the_signaling_and_the_policy_gradient_differ_only_in_their_objective(trainer):
    for ours, plain in (("sg", "pg"), ("sgoc", "pgoc")):
        one, other = (values(trainer("reaching-goals", method)) for method in (ours, plain))
        assert {key for key in one | other if one.get(key) != other.get(key)} == {"sender.objective"}


def test_in_public_every_method_has_the_games_signals(trainer):
    public = {"game__receivers": 2, "game__public": True}
    for method in ("direct", "sgoc"):
        built = trainer("reaching-goals", method, **public)
        assert built.sender.signal_count(built.game) == built.game.layout.signals == 16
    with pytest.raises(jaxmsg.InputError, match="needs 16 signals; the game has 9"):
        jaxmsg.train(
            "reaching-goals", "direct", set={"game.receivers": 2, "game.public": True, "game.signals": 9}
        )


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("receiver.discount", 0.99999999, "rounds to 1 in 32 bits"),
        ("receiver.discount", 0.9999999, "must be at most 0.999"),
        ("sender.clip", 1e-40, "rounds to 0 in 32 bits"),
    ],
)
def test_a_number_is_judged_as_training_will_see_it(key, value, cause):
    with pytest.raises(jaxmsg.InputError, match=cause):
        jaxmsg.train("reaching-goals", set={key: value})


def rows(game, method, sweep):
    asked = request.gather(None, game=game, method=method, sweep=sweep)
    manifest, _ = merge_unread(*request.plan(asked, presets.game_spec(game)))
    return [(each.method, *map(each.swept_value, sweep)) for each in manifest.settings]


@pytest.mark.parametrize(
    ("game", "method", "sweep", "expected"),
    [
        (
            "recommendation-letter",
            "sgoc,sg",
            {"obedience.weight": [1, 2]},
            [("sgoc", 1), ("sgoc", 2), ("sg", "any")],
        ),
        ("recommendation-letter", "honest", {"sender.width": [4, 8]}, [("honest", "any")]),
        ("recommendation-letter", "sgoc", {"sender.discount": [0, 0.5]}, [("sgoc", "any")]),
        (
            "recommendation-letter",
            "sgoc",
            {"obedience.handler": ["dual", "penalty"], "obedience.step": [1, 2]},
            [("sgoc", "dual", 1), ("sgoc", "dual", 2), ("sgoc", "penalty", "any")],
        ),
        (
            "referential",
            "advising,reinforce",
            {"advice.shape": ["ring", "path"]},
            [("advising", "ring"), ("advising", "path"), ("reinforce", "any")],
        ),
        ("navigation", "no-relation", {"teachers.updates": [1, 2]}, [("no-relation", 1), ("no-relation", 2)]),
    ],
)
def test_a_swept_key_that_makes_no_difference_is_trained_once(game, method, sweep, expected):
    assert rows(game, method, sweep) == expected


@pytest.mark.usefixtures("unoptimised")
@pytest.mark.slow
def test_the_table_and_a_message_say_so(caplog):
    how = {"set": {"updates": 1}, "sweep": {"sender.learning_rate": [0.1, 0.2]}}
    results = jaxmsg.train("recommendation-letter", "silent", 2, **how)
    assert "sender.learning_rate makes no difference to silent" in caplog.text
    assert results.table()[["sender.learning_rate", "seeds"]].values.tolist() == [["any", 2]]
    assert jaxmsg.report(results).exists()
