"""Swept keys that a method never reads. Their values would give identical rows, so one is trained."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import jax

from jaxmsg.core.trainer import Trainer
from jaxmsg.engine import hosts
from jaxmsg.engine.fingerprints import fingerprints
from jaxmsg.engine.hardware import devices_for
from jaxmsg.results.manifest import Manifest

log = logging.getLogger(__name__)


def merge_unread(manifest: Manifest, trainers: Sequence[Trainer]) -> tuple[Manifest, list[Trainer]]:
    """The sweep with one setting in place of all that differ only in a key which makes no difference."""
    settings = dict(enumerate(setting.model_copy(deep=True) for setting in manifest.settings))
    if len(settings) == len(methods := dict.fromkeys(setting.method for setting in settings.values())):
        return manifest, list(trainers)
    prints: dict[int, object] = {}
    for method in methods:
        own = [index for index, setting in settings.items() if setting.method == method]
        stand_ins, sources = zip(*(_traceable(trainers[index]) for index in own), strict=True)
        found = fingerprints(stand_ins, devices_for(len(own) * len(manifest.seeds), jax.devices()))
        prints |= dict(zip(own, zip(found, sources, strict=True), strict=True))

    for key in manifest.swept:
        lines = defaultdict(list)
        for index, setting in settings.items():
            others = [setting.swept_value(other) for other in manifest.swept if other != key]
            lines[setting.method, str(others)].append(index)
        for first, *rest in lines.values():
            # Settings that lack another key share a line without differing in this one.
            varies = any(
                settings[index].values.get(key, ...) != settings[first].values.get(key) for index in rest
            )
            if varies and all(prints[index] == prints[first] for index in rest):
                settings[first].unread.append(key)
                for index in rest:
                    del settings[index]
        for method in methods:
            unread = [key in setting.unread for setting in settings.values() if setting.method == method]
            if any(unread) and hosts.leads():
                where = "" if all(unread) else " in some settings"
                log.warning(
                    "%s makes no difference to %s%s, so only one value is trained.", key, method, where
                )
    merged = manifest.model_copy(update={"settings": list(settings.values())})
    return merged, [trainers[index] for index in settings]


def _traceable(trainer: Trainer) -> tuple[Trainer, object]:
    """The trainer with stand-ins for any agents that it needs, and what identifies the real ones."""
    return (needed.stand_in(), needed.identity) if (needed := trainer.prerequisite()) else (trainer, None)
