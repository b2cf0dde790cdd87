"""What extraction asks of an extractor: the maker of one feature, which has a value for each sampled frame."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from ddray.arrays import Array
from ddray.errors import InputError
from ddray.extractors.inference import BATCH_SIZE, Device, choose_device
from ddray.registry import Registry
from ddray.settings import Camera, ExtractionSettings, Rate
from ddray.store.samples import ValueColumn
from ddray.video.frame import Frame

EXTRACTORS: Registry[type[Extractor]] = Registry(
    "feature", reserved=("index", "clips", "fits", "windows", "cabins", "kept", "detections", "tries", "pretrained")
)
DECODED_SIDE = 640
"""Frames shrink larger pictures by halving, which is far cheaper than averaging over any other area."""


@dataclass(frozen=True, slots=True)
class Picture:
    """A frame as an extractor has prepared it."""

    time_s: float
    frame_size: tuple[int, int]
    pixels: Array


class Collector(Protocol):
    """Is given the pictures of one chunk in order of time."""

    def add(self, picture: Picture) -> None: ...

    def finish(self, needed: Array | None = None) -> Array:
        """Return a value for each picture. `needed` has, for each, the value of the feature that it `needs`."""


class Extractor:
    """Subclass it with a `name` and `infer`, and `register` the class. The rest has defaults.

    `prepare` only makes pictures small, and `infer` never sees a video, so that the two can run on different workers.
    An instance is copied to each worker: load a network on first use, such as in a `cached_property`.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise it when the values change, so that stored ones are computed again."""
    needs: ClassVar[str | None] = None
    """Another feature, among whose frames this one's are chosen and whose values it is given."""
    column: ClassVar[ValueColumn] = "values"
    uses_driver_region: ClassVar[bool] = True
    is_interchangeable: ClassVar[bool] = False
    """Whether a model can read the values that another network gives for this feature."""

    def __init__(self, settings: ExtractionSettings, device: Device | None = None) -> None:
        self.settings, self.device = settings, device

    @classmethod
    def add_to_registry(cls) -> None:
        if not hasattr(cls, "name"):
            raise InputError(f"The extractor {cls.__name__} needs a `name`.")
        if cls.needs and EXTRACTORS[cls.needs].needs:
            raise InputError(f'"{cls.name}" cannot need "{cls.needs}", which needs another feature itself.')
        EXTRACTORS.add(cls, (cls.name,), code=cls)

    @classmethod
    def can_use_gpu(cls, settings: ExtractionSettings) -> bool:
        return False

    @classmethod
    def device_for(cls, settings: ExtractionSettings, gpu: bool) -> Device | None:
        """Return where its network runs, or None if the setting `precision` does not concern it."""
        return Device("gpu") if gpu else None

    @property
    def precision(self) -> str | None:
        """As its key in the store has it."""
        return self.device.precision if self.device else None

    @property
    def rate(self) -> Rate:
        return self.settings.fps

    def fingerprint(self) -> list[object]:
        """Return all that the values depend on besides the frames. Fetch weights here, so that errors come early."""
        return [self.version]

    def identity(self, camera: Camera) -> dict[str, Any]:
        """Return what its key in the store is made from, besides the fingerprint."""
        camera_settings = camera.model_dump(exclude=None if self.uses_driver_region else {"driver_region"})
        return {"rate_hz": self.rate, "camera": camera_settings}

    def prepare(self, frame: Frame) -> Array:
        return frame.rgb(DECODED_SIDE)

    def infer(self, pictures: Array, needed: Array | None) -> Iterable[Array]:
        """Return a value for each of a batch of prepared pictures."""
        raise NotImplementedError

    def start(self, camera: Camera) -> Collector:
        """Begin a chunk. An extractor that follows something from frame to frame overrides this in place of `infer`."""
        return Batches(self.infer, waits=self.needs is not None)

    def picture(self, frame: Frame) -> Picture:
        return Picture(frame.time_s, frame.size, self.prepare(frame))


class Batches:
    """Calls `infer` as soon as a batch is full or, if it `waits` for another feature, at the end.

    A CPU gains too: a network empties its caches, so the steps before and after it are quicker many times in a row.
    """

    def __init__(self, infer: Callable[[Array, Array | None], Iterable[Array]], waits: bool = False) -> None:
        self._infer, self._waits = infer, waits
        self._waiting: list[Array] = []
        self._results: list[Array] = []

    def add(self, picture: Picture) -> None:
        self._waiting.append(picture.pixels)
        if len(self._waiting) == BATCH_SIZE and not self._waits:
            self.results()

    def results(self, needed: Array | None = None) -> list[Array]:
        for first in range(0, len(self._waiting), BATCH_SIZE):
            batch = slice(first, first + BATCH_SIZE)
            self._results.extend(self._infer(np.stack(self._waiting[batch]), None if needed is None else needed[batch]))
        self._waiting.clear()
        return self._results

    def finish(self, needed: Array | None = None) -> Array:
        rows = self.results(needed)
        with np.errstate(over="raise"):  # It would be stored as infinity.
            return np.array(rows, np.float16) if rows else np.empty((0, 0), np.float16)


class NetworkExtractor(Extractor):
    """One whose network runs through `ddray.extractors.inference`, in the precision of the settings."""

    bears: ClassVar[tuple[str, ...]] = ()
    """The precisions with int8 in which it may run."""
    device: Device

    @classmethod
    def can_use_gpu(cls, settings: ExtractionSettings) -> bool:
        return True

    @classmethod
    def device_for(cls, settings: ExtractionSettings, gpu: bool) -> Device:
        return choose_device(settings.precision, gpu, cls.bears)

    @property
    def precision(self) -> str | None:
        is_on_gpu = self.device and self.device.kind == "gpu"  # The reader of OpenPose's files has no device.
        return f"gpu-{self.device.precision}" if is_on_gpu else super().precision
