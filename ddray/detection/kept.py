"""The features that detection keeps in the store, so that footage can be scored again without decoding it.

They lie apart from those of `extract`, because detection brightens dark frames and follows a driver through a crowd.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from ddray import storage
from ddray.extractors.motion import Motion
from ddray.extractors.plan import Extracted
from ddray.extractors.pose import Pose
from ddray.extractors.protocol import EXTRACTORS
from ddray.models.saved import TrainedModel
from ddray.settings import Settings
from ddray.store.files import read_table, write_table
from ddray.store.recording import Chunk, Recording
from ddray.store.samples import Samples, samples_of, samples_table
from ddray.store.store import Store, read_all

KEPT = "kept"


def further_features(model: TrainedModel, settings: Settings) -> list[str]:
    """`fusion`, which users train after `pretrained`, reads the motion too."""
    return [Motion.name] if model.is_pretrained and settings.fleet.keep_features else []


def kept_file(store: Store, key: str, file_name: str) -> str:
    return store.file(KEPT, key, file_name)


def keep(store: Store, chunk: Chunk, feature: str, found: Extracted) -> None:
    table = samples_table(EXTRACTORS[feature].column, chunk.recording, found.frames, found.samples)
    write_table(kept_file(store, chunk.recording.keys[feature], chunk.file_name), table)


def read_kept(store: Store, keys: Mapping[str, str], file_name: str) -> dict[str, Samples]:
    """Return those features of a chunk that the store has, given their keys.

    Those of `extract` do as well, where they rest on the same pose.
    """
    found = _read(store, {feature: kept_file(store, key, file_name) for feature, key in keys.items()})
    if not (missing := keys.keys() - found.keys()) or Pose.name in missing:
        return found
    names = missing | (keys.keys() & {Pose.name})
    plain = _read(store, {feature: store.file(feature, keys[feature], file_name) for feature in names})
    poses = [each[Pose.name].values for each in (found, plain) if Pose.name in each]
    if len(poses) == 1 or (poses and not np.array_equal(poses[0], poses[1], equal_nan=True)):
        plain = {feature: samples for feature, samples in plain.items() if not EXTRACTORS[feature].needs}
    return plain | found


def discard_kept(store: Store, model: TrainedModel, recordings: Iterable[Recording]) -> None:
    """A model of movements reads its features where `extract` puts them."""
    files = [(chunk, name, key) for each in recordings for chunk in each.chunks for name, key in each.keys.items()]
    paths = [kept_file(store, key, chunk.file_name) for chunk, _, key in files]
    if model.experiment.classifies_movements:
        paths += [store.chunk_file(name, chunk) for chunk, name, _ in files]
    storage.read_each(storage.remove, paths)


def _read(store: Store, paths: Mapping[str, str]) -> dict[str, Samples]:
    present = store.present(paths.values())
    there = {feature: path for feature, path in paths.items() if path in present}
    return dict(zip(there, map(samples_of, read_all(read_table, there.values())), strict=True))
