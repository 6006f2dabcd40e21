"""From a run folder's settings back to trainers, and the check of users' games before they are used."""

from collections.abc import Sequence

from jaxmsg import presets
from jaxmsg.engine.trainer import Trainer
from jaxmsg.methods.signaling.trainer import SignalingTrainer
from jaxmsg.results.manifest import Manifest
from jaxmsg.settings import configure, values


def saved_trainers(manifest: Manifest, game: presets.GameLike | None) -> list[Trainer]:
    """Every value comes from the folder, so a later change of defaults cannot reach an old sweep."""
    subject = presets.from_source(manifest.game) if game is None else presets.subject(game)
    return [configure(subject.base, setting.values) for setting in manifest.settings]


def check_games(subject: presets.Subject, trainers: Sequence[Trainer]) -> None:
    """Tables that disagree with the rules would give wrong exact scores, so this is not optional."""
    if subject.needs_check:
        from jaxmsg.exact.contract import check_game

        games = (trainer.game for trainer in trainers if isinstance(trainer, SignalingTrainer))
        for game in {str(values(game)): game for game in games}.values():
            check_game(game)
