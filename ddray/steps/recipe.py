"""What is to be extracted and how, settled once so that every worker does the same."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ddray.data.model_folder import FeatureOrigin
from ddray.errors import InputError, did_you_mean
from ddray.features import motion
from ddray.keys import make_key
from ddray.settings.extraction import Camera, Rate
from ddray.settings.job import Settings
from ddray.video.source import Source
from ddray.vision import backbones, dinov2
from ddray.vision.estimators import ESTIMATORS
from ddray.vision.openpose import json_files
from ddray.vision.runtime import Runtime, choose_runtime

BACKBONES = ("vgg16", "inception")
FEATURES = ("pose", "motion", *BACKBONES, "dinov2")
DECODING_VERSION = 1
"""Raise it when decoding or sampling gives other frames."""


@dataclass(frozen=True)
class Recipe:
    settings: Settings
    features: tuple[str, ...]
    runtimes: Mapping[str, Runtime]
    """Of each feature that a network computes."""
    fingerprints: Mapping[str, list[object]]

    @property
    def uses_gpu(self) -> bool:
        return any(runtime.device == "gpu" for runtime in self.runtimes.values())

    @property
    def origins(self) -> dict[str, FeatureOrigin]:
        precisions = {feature: runtime.precision for feature, runtime in self.runtimes.items()}
        return {
            feature: FeatureOrigin(fingerprint=fingerprint, precision=precisions.get(feature))
            for feature, fingerprint in self.fingerprints.items()
        }

    def rate(self, feature: str) -> Rate:
        if feature in BACKBONES:
            return self.settings.backbone.fps
        return self.settings.image_fps if feature == "dinov2" else self.settings.fps

    def how(self, feature: str, camera: Camera, from_json: bool) -> dict[str, Any]:
        """Return all that decides a feature's values but the recording's content."""
        how: dict[str, Any] = {"feature": feature, "decoding": DECODING_VERSION, "rate_hz": self.rate(feature)}
        how["camera"] = camera.model_dump(exclude={"driver_region"} if feature in BACKBONES else None)
        if feature == "pose":
            how["driver"] = self.settings.pose.driver
        if from_json:
            return {**how, "algorithm": json_files.VERSION, "json_frame_size": self.settings.dataset.frame_size}
        how["algorithm"] = self.fingerprints[feature]
        if feature in self.runtimes:
            how["precision"] = self.runtimes[feature].precision
        if feature == "dinov2":
            how["pose"] = make_key(self.how("pose", camera, False))
        return how

    def keys(self, camera: Camera, from_json: bool) -> dict[str, str]:
        available = [feature for feature in self.features if feature == "pose" or not from_json]
        return {feature: make_key(self.how(feature, camera, from_json)) for feature in available}


def with_inputs(features: Iterable[str]) -> tuple[str, ...]:
    """Return the named features and those they are computed from, in a fixed order."""
    named = set(features)
    for name in sorted(named - set(FEATURES)):
        hint = did_you_mean(name, FEATURES) or f" The features are {', '.join(FEATURES)}."
        raise InputError(f'There is no feature "{name}".{hint}')
    if "dinov2" in named:
        named.add("pose")
    return tuple(feature for feature in FEATURES if feature in named)


def can_use_gpu(feature: str, settings: Settings) -> bool:
    return ESTIMATORS[settings.pose.estimator].can_use_gpu if feature == "pose" else feature != "motion"


def make_recipe(settings: Settings, features: Iterable[str], sources: Iterable[Source], gpu: bool) -> Recipe:
    """Fetch the weights that are needed, so that missing ones stop the job before any work does."""
    wanted = with_inputs(features)
    computed = wanted if any(source.kind != "openpose" for source in sources) else ()
    runtimes = {
        feature: choose_runtime(settings.precision, gpu and can_use_gpu(feature, settings), feature in BACKBONES)
        for feature in computed
        if feature != "motion"
    }
    return Recipe(settings, wanted, runtimes, {feature: _fingerprint(feature, settings) for feature in computed})


def _fingerprint(feature: str, settings: Settings) -> list[object]:
    if feature == "pose":
        return [settings.pose.estimator, *ESTIMATORS[settings.pose.estimator].fingerprint(settings)]
    if feature == "motion":
        return [motion.VERSION]
    return dinov2.fingerprint(settings) if feature == "dinov2" else backbones.fingerprint(feature, settings)  # type: ignore[arg-type]
