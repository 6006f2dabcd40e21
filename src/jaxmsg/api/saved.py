"""From a run folder's settings back to trainers."""

from collections.abc import Sequence

from jaxmsg import presets
from jaxmsg.core.keys import configure, load
from jaxmsg.core.trainer import Trainer
from jaxmsg.presets.part_files import require_parts
from jaxmsg.results.manifest import Manifest

Methods = presets.MethodLike | Sequence[presets.MethodLike] | None


def saved_spec(manifest: Manifest, game: presets.GameLike | None) -> presets.GameSpec:
    return presets.from_source(manifest.game) if game is None else presets.game_spec(game)


def saved_trainers(
    manifest: Manifest, game: presets.GameLike | None, methods: Methods, only: Sequence[int] | None = None
) -> list[Trainer]:
    """Every value comes from the folder, so a later change of defaults cannot reach an old sweep."""
    spec = saved_spec(manifest, game)
    for given in [methods] if isinstance(methods, str | type) else methods or ():
        spec, _ = spec.offering(given)
    trainers = []
    for setting in manifest.settings if only is None else [manifest.settings[index] for index in only]:
        known = setting.method in spec.methods
        spec, name = spec.offering(
            setting.method if known else manifest.own_methods.get(setting.method, setting.method)
        )
        base = spec.methods[name].trainer(game=spec.game)
        require_parts(base, setting.values, manifest.own_parts)
        trainers.append(configure(base, setting.values))
    return load(trainers)
