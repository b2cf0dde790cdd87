"""One recording's probabilities turned into events."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ddray.arrays import FloatArray
from ddray.data.dataset import NO_DRIVER, UNCERTAIN
from ddray.data.events import Event, Windows, column_rows
from ddray.data.formats import read_table
from ddray.data.model_folder import ModelInfo
from ddray.data.recording import Recording, Span
from ddray.data.store import Store, read_all
from ddray.errors import InputError
from ddray.evaluation.normal_label import label_named, normal_label
from ddray.evaluation.segment_events import segment_events
from ddray.evaluation.window_events import blended, min_confidence, reweighted, share_weights, window_events
from ddray.settings.detect import DetectSettings, Rule
from ddray.steps.classify_windows import WindowPlan
from ddray.steps.trained_model import TrainedModel

type Found = tuple[Windows, list[Event]]


def uses_segments(model: TrainedModel) -> bool:
    return "phog" in model.descriptors


@dataclass(frozen=True)
class EventFinder:
    labels: list[str]
    settings: DetectSettings
    weights: FloatArray
    rules: list[Rule]
    still_action: str

    @classmethod
    def make(cls, model: TrainedModel, settings: DetectSettings) -> EventFinder:
        """Raise if the settings do not suit the model."""
        info = model.info
        if (settings.rules or settings.still_is_normal) and not uses_segments(model):
            raise InputError(
                "detect.rules and detect.still_is_normal are about the motion segments of a phog model, "
                f"and this one is {info.experiment}. Remove them."
            )
        rules = [_in_own_labels(rule, info.labels) for rule in settings.rules]
        still_action = normal_label(info.labels, settings.normal) if settings.still_is_normal else UNCERTAIN
        return cls(info.labels, settings, _label_weights(info, settings), rules, still_action)

    def in_stored_steps(self, store: Store, plan: WindowPlan, recording: Recording) -> Found:
        return self.in_chunks_of(store, plan, recording.span())

    def in_chunks_of(self, store: Store, plan: WindowPlan, span: Span) -> Found:
        folder = plan.folder(span.recording)
        steps = pa.concat_tables(read_all(read_table, [store.file(*folder, each.file_name) for each in span.chunks]))
        whole, short = (reweighted(column_rows(steps[name]), self.weights) for name in ("whole", "short"))
        probabilities = blended(whole, short, self.settings.short_window_weight).astype(np.float32)
        windows = Windows(steps["start_s"].to_numpy(), steps["end_s"].to_numpy(), probabilities)
        return windows, window_events(windows, self.labels, self.settings)

    def in_segments(self, segments: Windows, duration_s: float) -> Found:
        windows = Windows(segments.starts_s, segments.ends_s, reweighted(segments.probabilities, self.weights))
        least = min_confidence(self.settings, len(self.labels))
        return windows, segment_events(windows, self.labels, least, self.rules, self.still_action, duration_s)


def _label_weights(info: ModelInfo, settings: DetectSettings) -> FloatArray:
    count = len(info.labels)
    if settings.normal_share is None:
        return np.ones(count)
    normal = info.labels.index(normal_label(info.labels, settings.normal))
    return share_weights(info.label_shares or [1 / count] * count, normal, settings.normal_share)


def _in_own_labels(rule: Rule, labels: list[str]) -> Rule:
    where = f'The rule for "{rule.action}"'
    if rule.action.casefold() in (NO_DRIVER, UNCERTAIN):
        raise InputError(f"{where} is named like what ddray answers when it cannot tell. Rename it.")
    return rule.model_copy(update={"sequence": tuple(label_named(name, labels, where) for name in rule.sequence)})
