"""Moments to show a reviewer: those worth labelling, those like another, and those that words describe.

They come from a sample of the history, which `sampling.py` draws, so that time and memory stay bounded.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ddray.arrays import BoolArray, FloatArray, IntArray
from ddray.detection.history import History
from ddray.errors import InputError
from ddray.extractors.siglip.sentences import sentence_vectors
from ddray.models.pretrained import ACTIONS, NORMAL_SENTENCES
from ddray.offline import environment_kept, silence_libraries
from ddray.review.choosing import Candidates, Decided, in_order_of_worth, overlapping
from ddray.review.glimpses import LOOKS, OPINION, POSTURE, KeptChunk, feature_keys
from ddray.review.pool import Pool, baselines_of, normal_shares, unit_rows
from ddray.review.sampling import camera_codes, driver_codes
from ddray.settings import ExtractionSettings
from ddray.video.source import CHUNK_S
from ddray.wording import quoted

MOST_COMPARED = 300
"""Of the labelled moments: the latest so many tell what is unlike anything labelled."""
APART_S = 3.0
"""Between two results of a search, so that one event does not fill the page."""
UNREST_COST = 0.1
"""In cosines. The middle of an action is a better example than its edge."""
USUAL_SENTENCES = [*NORMAL_SENTENCES, *(sentence for action in ACTIONS.values() for sentence in action.sentences)]
"""Words are set against these. Against normal driving alone, any distraction would fit any words."""
NOT_KEPT = "Run `ddray detect --overwrite` on the footage again, with fleet.keep_features on."


@dataclass(frozen=True)
class Moment:
    video: str
    start_s: float
    end_s: float
    action: str
    """The model's best guess, or in a labelled moment the reviewer's answer."""
    confidence: float | None = None
    reason: str = ""
    """Why it is worth labelling."""


class Moments:
    """It reads the features on first use, and may be shared between threads."""

    def __init__(self, folder: str, history: History, settings: ExtractionSettings | None = None) -> None:
        """`settings` only tell where SigLIP's weights lie."""
        assert history.info
        self._folder, self._history, self._info = folder, history, history.info
        self._settings = settings or ExtractionSettings()
        self._reading, self._wording = threading.Lock(), threading.Lock()
        self._direction = lru_cache(maxsize=4 * MOST_COMPARED)(self._read_direction)

    def worth_labelling(self, labelled: Sequence[Moment], count: int) -> list[Moment]:
        """Return moments whose footage is there and that overlap no labelled one, the most instructive first."""
        if not (pool := self._loaded()):
            return []
        rows, known = self._in_history(labelled)
        latest = zip(rows[-MOST_COMPARED:].tolist(), known[-MOST_COMPARED:], strict=True)
        read = [(it.action, self._direction(row, it.start_s, it.end_s)) for row, it in latest]
        compared = [(action, direction) for action, direction in read if direction is not None]
        normals = {self._info.normal, *self._info.normals}
        decided = Decided(
            self._drivers[rows],
            self._cameras[rows],
            np.array([each.action in normals for each in known], bool),
            np.array([direction for _, direction in compared], np.float32).reshape(-1, pool.directions.shape[1]),
            [None if action in normals else action for action, _ in compared],
        )
        candidates = Candidates(
            self._on_axis(pool.rows, pool.bounds_s),
            self._drivers[pool.rows],
            self._cameras[pool.rows],
            pool.directions,
            pool.oddness,
            pool.unrest,
            normal_shares(pool.opinions, self._info),
            pool.opinions.max(axis=1),
        )
        is_open = pool.can_be_watched & ~overlapping(candidates.bounds_s, self._on_axis(rows, _bounds_s(known)))
        return [self._moment(pool, *each) for each in islice(in_order_of_worth(candidates, decided, is_open), count)]

    def like(self, moment: Moment, count: int) -> list[Moment]:
        """Return others in which a driver departs from their normal driving in the same way."""
        rows, _ = self._in_history([moment])
        if not len(rows):
            raise InputError(f"{quoted(moment.video)} is no longer in the history.")
        pool = self._loaded()
        if not pool or (direction := self._direction(int(rows[0]), moment.start_s, moment.end_s, True)) is None:
            raise InputError(f"The features of this moment are not kept, so none can be compared with it. {NOT_KEPT}")
        is_own = overlapping(self._on_axis(pool.rows, pool.bounds_s), self._on_axis(rows, _bounds_s([moment])))
        return self._best(pool, pool.directions @ direction - UNREST_COST * pool.unrest, ~is_own, count)

    def described_by(self, words: str, count: int) -> list[Moment]:
        """Return those that the words fit best. Words that describe nothing in the footage get answers too."""
        if not (words := " ".join(words.split())):
            raise InputError('Describe what to look for, such as "holding a cigarette".')
        if not (pool := self._loaded()) or pool.meanings is None:
            raise InputError(
                "A search in words needs the image features of `pretrained` or `fusion`, and none are kept. "
                "Run `ddray detect --overwrite` with one of those models, and with fleet.keep_features on."
            )
        with self._wording, environment_kept():
            silence_libraries()
            wanted = sentence_vectors([words, f"a driver {words}"], self._settings).mean(axis=0)
            usual = sentence_vectors(USUAL_SENTENCES, self._settings).mean(axis=0)
        scores = pool.meanings @ (wanted - usual)
        return self._best(pool, scores, ~np.isnan(scores), count)

    def _loaded(self) -> Pool | None:
        with self._reading:
            return self._pool

    @cached_property
    def _pool(self) -> Pool | None:
        return Pool.read(self._folder, self._history)

    @cached_property
    def _drivers(self) -> IntArray:
        return driver_codes(self._history)

    @cached_property
    def _cameras(self) -> IntArray:
        return camera_codes(self._history)

    def _in_history(self, moments: Sequence[Moment]) -> tuple[IntArray, list[Moment]]:
        """Return those whose videos it holds, after the rows of those videos."""
        names = pa.array([each.video for each in moments], pa.string())
        rows = pc.index_in(names, self._history.videos["video"].combine_chunks()).fill_null(-1).to_numpy()
        return rows[rows >= 0], [each for each, row in zip(moments, rows, strict=True) if row >= 0]

    def _on_axis(self, rows: IntArray, bounds_s: FloatArray) -> FloatArray:
        """There a moment that passes its video's end meets those of the next."""
        return np.asarray(bounds_s + self._history.zeros_s[rows, None])

    def _read_direction(
        self, row: int, start_s: float, end_s: float, needs_features: bool = False
    ) -> FloatArray | None:
        """A moment that crosses chunks is read in the one that holds its middle."""
        pool, (video,) = self._loaded(), self._history.videos.slice(row, 1).to_pylist()
        assert pool
        middle_s = (start_s + min(end_s, video["duration_s"])) / 2
        chunk = KeptChunk.read(self._folder, self._info, video, int(middle_s // CHUNK_S))
        glimpse = chunk.at(np.array([[start_s, end_s]]))
        needed = (LOOKS, POSTURE) if needs_features and feature_keys(video) else (LOOKS, POSTURE, OPINION)
        if not any(np.isfinite(glimpse.parts[name]).all() for name in needed if name in glimpse.parts):
            return None
        own = baselines_of([(video, chunk.throughout())], self._info)
        return unit_rows(pool.embedding.vectors(video, glimpse, own)[0])

    def _best(self, pool: Pool, scores: FloatArray, is_open: BoolArray, count: int) -> list[Moment]:
        bounds_s, found = self._on_axis(pool.rows, pool.bounds_s), list[Moment]()
        while len(found) < count and is_open.any():
            best = int(np.where(is_open, scores, -np.inf).argmax())
            found.append(self._moment(pool, best))
            is_open = is_open & ~overlapping(bounds_s, bounds_s[best] + [-APART_S, APART_S])
        return found

    def _moment(self, pool: Pool, index: int, reason: str = "") -> Moment:
        start_s, end_s = pool.bounds_s[index].round(3).tolist()
        video, opinion = self._history.videos["video"][pool.rows[index]].as_py(), pool.opinions[index]
        return Moment(
            video, start_s, end_s, self._info.labels[opinion.argmax()], round(float(opinion.max()), 4), reason
        )


def _bounds_s(moments: Sequence[Moment]) -> FloatArray:
    return np.array([(each.start_s, each.end_s) for each in moments], float).reshape(-1, 2)
