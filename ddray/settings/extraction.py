"""Settings that decide what is extracted from a video. A model carries those it was trained with."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, SerializerFunctionWrapHandler, model_serializer

from ddray.settings.section import Section

Rate = Annotated[float, Field(gt=0, le=240)] | Literal["all"]
"""Samples per second of video, or every frame."""


def _check_region(region: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
    left, top, right, bottom = region
    if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
        raise ValueError(f"{list(region)} is not [left, top, right, bottom] as shares of the picture, from 0 to 1.")
    return region


Region = Annotated[tuple[float, float, float, float], AfterValidator(_check_region)]


class Camera(Section):
    driver_region: Region | None = None
    """Where the driver sits in the upright picture as recorded, before any mirroring."""
    mirror: bool = False
    track: NonNegativeInt | None = None
    """Which of the file's video tracks shows the cabin, counting from 0."""

    @property
    def decoded_region(self) -> Region | None:
        """The driver region in decoded frames, which are mirrored when `mirror` is set."""
        if self.driver_region is None or not self.mirror:
            return self.driver_region
        left, top, right, bottom = self.driver_region
        return 1 - right, top, 1 - left, bottom


class CameraGroup(Camera):
    files: str
    """A pattern such as `van-7/*`, matched against the end of each path."""

    @model_serializer(mode="wrap")
    def _only_what_was_set(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """The rest comes from the job's camera, and must do so again when the settings are read back."""
        return {name: value for name, value in dump(self).items() if name in self.model_fields_set}


class PoseSettings(Section):
    estimator: Literal["blazepose", "openpose"] = "blazepose"
    weights: str | None = None
    driver: Literal["prominent", "most_confident"] = "prominent"


class BackboneSettings(Section):
    fps: Rate = 5.0
    pooling: Literal["2x2", "flatten"] = "2x2"


class ExtractionSettings(Section):
    fps: Rate = 10.0
    """Pose and motion."""
    image_fps: Annotated[float, Field(gt=0, le=240)] = 1.5
    """The image features of `fusion`."""
    precision: Literal["auto", "f32", "bf16"] = "auto"
    pose: PoseSettings = PoseSettings()
    backbone: BackboneSettings = BackboneSettings()
    weights_folder: str | None = None
    """Holds networks' weights, for machines that cannot download them."""
