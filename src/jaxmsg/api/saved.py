"""From a run folder's settings back to trainers."""

from collections.abc import Sequence

from jaxmsg import presets
from jaxmsg.engine.trainer import Trainer
from jaxmsg.results.manifest import Manifest
from jaxmsg.settings import configure, load

Methods = presets.MethodLike | Sequence[presets.MethodLike] | None


def saved_subject(manifest: Manifest, game: presets.GameLike | None) -> presets.Subject:
    return presets.from_source(manifest.game) if game is None else presets.subject(game)


def saved_trainers(
    manifest: Manifest, game: presets.GameLike | None, methods: Methods, only: Sequence[int] | None = None
) -> list[Trainer]:
    """Every value comes from the folder, so a later change of defaults cannot reach an old sweep."""
    subject = saved_subject(manifest, game)
    for given in [methods] if isinstance(methods, str | type) else methods or ():
        subject, _ = subject.offering(given)
    trainers = []
    for setting in manifest.settings if only is None else [manifest.settings[index] for index in only]:
        known = setting.method in subject.methods
        subject, name = subject.offering(
            setting.method if known else manifest.own_methods.get(setting.method, setting.method)
        )
        trainers.append(configure(subject.methods[name].trainer(game=subject.game), setting.values))
    return load(trainers)
