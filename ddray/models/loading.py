"""What MODEL names: a folder from `train`, or `pretrained`, which is made from its sentences on first use."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

from ddray import storage
from ddray.datasets.dataset import NO_DRIVER, UNCERTAIN
from ddray.errors import InputError
from ddray.extractors.siglip.checkpoint import WEIGHTS_SHA256
from ddray.keys import make_key
from ddray.models import pretrained
from ddray.models.saved import ModelInfo, TrainedModel, save_model
from ddray.offline import environment_kept, silence_libraries
from ddray.settings import ExtractionSettings, Settings, default_store
from ddray.storage import PathLike
from ddray.store.store import Store
from ddray.wording import quoted


def load_model(model: PathLike, settings: Settings) -> TrainedModel:
    """A folder that is called `pretrained` is named as `./pretrained`, or by a `Path`."""
    if model == pretrained.NAME:
        return _stored_pretrained(described_actions(settings.pretrained.actions), settings)
    if settings.pretrained.actions:
        raise InputError(f"pretrained.actions is for `pretrained`, and {model} has its own labels. Remove it.")
    trained = TrainedModel.load(storage.absolute(model))
    if getattr(trained.model, "tells_familiarity", False):
        return replace(trained, words=_stored_pretrained(pretrained.ACTIONS, settings))
    return trained


def described_actions(described: Mapping[str, Sequence[str]]) -> dict[str, pretrained.DescribedAction]:
    for name in described:
        if name.strip().casefold() in ("", pretrained.NORMAL, NO_DRIVER, UNCERTAIN):
            raise InputError(f"setting pretrained.actions: {quoted(name)} cannot name a distraction. Rename it.")
    actions = pretrained.ACTIONS | {name: pretrained.DescribedAction(tuple(own)) for name, own in described.items()}
    if not (actions := {name: action for name, action in actions.items() if action.sentences}):
        raise InputError("setting pretrained.actions: no action is left. Give one a sentence.")
    return actions


def _stored_pretrained(actions: Mapping[str, pretrained.DescribedAction], settings: Settings) -> TrainedModel:
    """It lies in the store, where every worker can read it. Any extraction settings suit it."""
    sentences = {name: asdict(action) for name, action in actions.items()}
    extraction = settings.model_dump(mode="json", include=set(ExtractionSettings.model_fields) - {"weights_folder"})
    key = make_key(WEIGHTS_SHA256, pretrained.NORMAL_SENTENCES, pretrained.SLOPE, list(sentences.items()))
    path = Store.open(settings.store or default_store()).file(pretrained.NAME, make_key(key, extraction))
    try:
        return TrainedModel.load(path)
    except InputError:
        info = ModelInfo(
            key=key,
            experiment=pretrained.NAME,
            labels=[pretrained.NORMAL, *actions],
            settings={"actions": sentences},
            extraction=extraction,
            performers=[],
            clip_s=pretrained.WINDOW_S,
            nested_score=None,
            synthetic=False,
            versions={},
        )
        with environment_kept():  # This downloads and converts a network before any job has begun.
            silence_libraries()
            save_model(path, info, pretrained.pretrained_state(actions, settings))
        return TrainedModel.load(path)
