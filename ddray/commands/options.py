"""The options that every computing function takes."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypedDict

from ddray import storage
from ddray.datasets.dataset import Dataset
from ddray.errors import InputError, did_you_mean
from ddray.models.saved import MODEL_FILES, TrainedModel
from ddray.settings import Settings, make_settings, read_config
from ddray.storage import PathLike


class JobOptions(TypedDict, total=False):
    store: PathLike | None
    """Keeps finished work. By default, `store` in $DDRAY_HOME or ~/ddray."""
    config: PathLike | Mapping[str, Any] | None
    """A YAML file, or what it would hold. The other options win over it."""
    workers: int | None
    """By default, one per CPU."""
    pose: str | None
    """`blazepose` or `openpose`."""
    pose_weights: PathLike | None
    """The estimator's weights, in place of a download."""
    fps: float | str | None
    """Pose and motion samples a second, or `all`."""


def settings_from(options: JobOptions, **changes: Any) -> Settings:
    return make_settings(*layers_of(options), changes)


def settings_for_model(model: TrainedModel, options: JobOptions, **changes: Any) -> Settings:
    """Return the model's own extraction settings. Cameras and the place of the weights may differ, key by key."""
    layers = layers_of(options)
    trained = make_settings(model.info.extraction)
    asked_camera = layers[0].get("camera")
    overridden = set(asked_camera) if isinstance(asked_camera, Mapping) else set()  # even by null, which unsets
    carried = {**model.info.extraction, "camera": trained.camera.model_dump(exclude=overridden), "cameras": None}
    groups = [group.model_dump(exclude=overridden) for group in trained.cameras]
    settings = make_settings(carried, *layers, changes).with_inherited_cameras(groups)
    for name, asked, learned in (
        ("fps", settings.fps, trained.fps),
        ("image_fps", settings.image_fps, trained.image_fps),
        ("pose.estimator", settings.pose.estimator, trained.pose.estimator),
        ("backbone.fps", settings.backbone.fps, trained.backbone.fps),
        ("backbone.pooling", settings.backbone.pooling, trained.backbone.pooling),
    ):
        if asked != learned:
            raise InputError(f"The model was trained with {name} {learned}, not {asked}. Leave {name} unset.")
    return settings


def input_files(options: JobOptions, *datasets: Dataset, model: TrainedModel | None = None) -> Iterator[str]:
    """Yield every file that a command reads, which its result must not replace."""
    for dataset in datasets:
        yield from dataset.files
    if model:
        yield from (storage.join(model.path, name) for name in MODEL_FILES)
    for path in (options.get("config"), settings_from(options).pose.weights):
        if path and not isinstance(path, Mapping):
            yield storage.absolute(path)


def names_in(names: str | Iterable[str] | None) -> list[str] | None:
    """Accept a list, or the comma-separated text that a command line gives."""
    if isinstance(names, str):
        return [name.strip() for name in names.split(",") if name.strip()]
    return None if names is None else list(names)


def layers_of(options: JobOptions) -> list[Mapping[str, Any]]:
    for name in options.keys() - JobOptions.__annotations__.keys():
        raise TypeError(f'unexpected keyword argument "{name}".{did_you_mean(name, JobOptions.__annotations__)}')
    config = options.get("config") or {}
    flags = {
        "store": options.get("store"),
        "fps": options.get("fps"),
        "pose": {"estimator": options.get("pose"), "weights": options.get("pose_weights")},
        "cluster": {"workers": options.get("workers")},
    }
    return [
        _with_absolute_paths(layer) for layer in (config if isinstance(config, Mapping) else read_config(config), flags)
    ]


def _with_absolute_paths(values: Mapping[str, Any]) -> dict[str, Any]:
    """Workers do not share this process's working directory."""
    resolved = dict(values)
    for name, value in values.items():
        if name in ("pose", "fleet") and isinstance(value, Mapping):
            resolved[name] = _with_absolute_paths(value)
        elif name in ("store", "weights", "weights_folder", "roster") and isinstance(value, str | os.PathLike):
            resolved[name] = storage.absolute(value)
    return resolved
