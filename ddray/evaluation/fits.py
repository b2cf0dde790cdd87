"""One model fitted on one split, with its result kept in the store."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ddray import storage
from ddray.arrays import Array, FloatArray, IntArray
from ddray.errors import DamagedFileError, DdrayError, InputError, StorageError
from ddray.evaluation.described import DescribedClips
from ddray.evaluation.folds import Split
from ddray.evaluation.runs import TRAINING_ACCURACY
from ddray.keys import make_key, seed_from
from ddray.models.experiment import EXPERIMENTS, Point
from ddray.models.protocol import best_labels, can_read, classify
from ddray.store.files import read_arrays, write_arrays
from ddray.store.store import Store, read_all

DETAIL = "detail/"
MODEL_PREFIX = "model-"
MOST_TRAINING_CLIPS_SCORED = 200


@dataclass(frozen=True)
class Fit:
    experiment: str
    point: Point
    split: Split
    seed: int
    key: str
    keeps_model: bool

    @property
    def file_name(self) -> str:
        return f"{self.key}.npz"


@dataclass(frozen=True)
class FitResult:
    probabilities: FloatArray
    """Of the split's test clips."""
    details: dict[str, Array]


@dataclass(frozen=True)
class FitData:
    """A labelled data set as fits see it."""

    store: Store
    folder: str
    clips: DescribedClips
    labels: IntArray
    label_names: Sequence[str]
    performers: Sequence[str]
    digests: Mapping[str, Array]
    """By experiment, a digest of each clip's inputs, label and performer."""
    seed: int

    @property
    def label_count(self) -> int:
        return len(self.label_names)

    def plan(self, experiment: str, point: Point, split: Split, keeps_model: bool = False) -> Fit:
        train, test = (
            hashlib.sha256(self.digests[experiment][part].tobytes()).hexdigest() for part in (split.train, split.test)
        )
        # The seed comes from the training side alone, so nothing about a test performer can change a model.
        labels = list(self.label_names) if hasattr(EXPERIMENTS[experiment].kind, "name_labels") else self.label_count
        model_key = make_key(experiment, point, labels, self.seed, train)
        return Fit(experiment, point, split, seed_from(model_key), make_key(model_key, test, keeps_model), keeps_model)

    def finished(self) -> set[str]:
        return self.store.finished("fits", self.folder)

    def is_finished(self, fit: Fit) -> bool:
        return self.store.has(self._file(fit.file_name))

    def run(self, fit: Fit) -> FitResult:
        """Return the fit's result, from the store if an earlier try left it there."""
        if self.is_finished(fit):
            return self.results([fit])[0]
        try:
            return self._run(fit)
        except DamagedFileError, InputError, StorageError:
            raise
        except Exception as error:
            cause = error if isinstance(error, DdrayError | OSError) else f"{type(error).__name__}: {error}"
            raise DdrayError(f"A fit of {title_of(fit.experiment, fit.point)} failed: {cause}") from error

    def _run(self, fit: Fit) -> FitResult:
        model = EXPERIMENTS[fit.experiment].build(fit.point, self.label_count, fit.seed)
        if hasattr(model, "name_labels"):
            model.name_labels(self.label_names)
        clips = self.clips.load(model.descriptors)
        train = [index for index in fit.split.train if can_read(model, clips[index])]
        if not train:
            raise DdrayError("no driver was found in any of its training clips")
        model.fit([clips[index] for index in train], self.labels[train], [self.performers[index] for index in train])
        probabilities = classify(model, [clips[index] for index in fit.split.test], self.label_count)
        if not np.isfinite(probabilities).all():
            raise DdrayError("its probabilities are not finite")
        details = model.details() if hasattr(model, "details") else {}
        if fit.split.is_outer:
            sample = np.random.default_rng(fit.seed).permutation(train)[:MOST_TRAINING_CLIPS_SCORED]
            answers = best_labels(classify(model, [clips[index] for index in sample], self.label_count))
            chance = np.bincount(self.labels[sample]).max() / len(sample)
            details = {**details, TRAINING_ACCURACY: np.array([np.mean(answers == self.labels[sample]), chance])}
        if fit.keeps_model:
            write_arrays(self._file(MODEL_PREFIX + fit.file_name), model.state())
        arrays = {"probabilities": probabilities, **{DETAIL + name: array for name, array in details.items()}}
        write_arrays(self._file(fit.file_name), arrays)
        return FitResult(probabilities, details)

    def results(self, fits: Sequence[Fit]) -> list[FitResult]:
        return self._read(self._read_result, [fit.file_name for fit in fits])

    def model_state(self, fit: Fit) -> dict[str, Array]:
        try:
            return self._read(read_arrays, [MODEL_PREFIX + fit.file_name])[0]
        except DamagedFileError:
            storage.remove(self._file(fit.file_name))  # The fit counts as finished while its result is there.
            raise

    def _read[Content](self, read: Callable[[str], Content], names: Sequence[str]) -> list[Content]:
        try:
            return read_all(read, map(self._file, names))
        except DamagedFileError:
            self._remove_damaged()
            raise

    def _remove_damaged(self) -> None:
        """Damage seldom comes alone, and each pass that mends some starts a search."""
        names = self.finished()
        with suppress(DamagedFileError):
            read_all(lambda path: len(read_arrays(path)), map(self._file, names))
        for name in names - self.finished():
            storage.remove(self._file(name.removeprefix(MODEL_PREFIX)))

    @staticmethod
    def _read_result(path: str) -> FitResult:
        arrays = read_arrays(path)
        details = {name.removeprefix(DETAIL): array for name, array in arrays.items() if name.startswith(DETAIL)}
        return FitResult(arrays["probabilities"], details)

    def _file(self, name: str) -> str:
        return self.store.file("fits", self.folder, name)


def title_of(experiment: str, point: Point) -> str:
    settings = ", ".join(f"{name}={value}" for name, value in point.items())
    return f"{experiment} ({settings})" if settings else experiment
