"""Every setting of a job, and the file that holds them."""

import unicodedata
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from ddray import storage
from ddray.errors import InputError
from ddray.settings.dataset import DatasetSettings
from ddray.settings.detect import DetectSettings
from ddray.settings.extraction import Camera, CameraGroup, ExtractionSettings
from ddray.settings.section import Section
from ddray.settings.segment import SegmentSettings

EXPECTED = {
    "model_type": "Input should be indented `name: value` lines",
    "tuple_type": "Input should be a list in square brackets",
}
"""YAML's words for what pydantic names in Python's."""


class EvaluationSettings(Section):
    experiments: tuple[str, ...] | None = None
    """By default, all that the input allows."""
    quick: bool = False
    seed: NonNegativeInt = 0
    outer_folds: Annotated[int, Field(ge=2)] = 5
    inner_folds: Annotated[int, Field(ge=2)] = 3
    random_protocols: tuple[Literal["holdout", "kfold"], ...] = ("holdout", "kfold")
    repeats: Annotated[int, Field(ge=1, le=1000)] = 10
    save_models: bool = True


class ClusterSettings(Section):
    workers: PositiveInt | None = None
    """By default, one per CPU."""
    gpus_per_worker: Annotated[float, Field(ge=0, le=1)] | None = None
    """By default, half a GPU when the cluster has any."""
    dashboard: bool = True
    stall_s: PositiveFloat = 120.0
    """How long a decoder may take over one frame before its worker is ended."""
    wait_s: PositiveFloat = 900.0
    """How long a cluster that has no suitable machine is given to add one."""


class Settings(ExtractionSettings):
    store: str | None = None
    camera: Camera = Camera()
    cameras: tuple[CameraGroup, ...] = ()
    dataset: DatasetSettings = DatasetSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    segment: SegmentSettings = SegmentSettings()
    detect: DetectSettings = DetectSettings()
    cluster: ClusterSettings = ClusterSettings()

    _inherited_cameras: tuple[CameraGroup, ...] = ()

    def with_inherited_cameras(self, groups: Iterable[Mapping[str, Any]]) -> Self:
        """Return these settings over a model's camera groups, which apply before their own."""
        settings = self.model_copy()
        settings._inherited_cameras = tuple(map(CameraGroup.model_validate, groups))
        return settings

    def camera_for(self, path: str) -> Camera:
        """Return `camera`, changed by what the first group that matches `path` sets."""
        camera = self.camera
        for groups in (self._inherited_cameras, self.cameras):
            if group := next((group for group in groups if matches(group, path)), None):
                changes = {name: getattr(group, name) for name in group.model_fields_set - {"files"}}
                camera = camera.model_copy(update=changes)
        return camera


def matches(group: CameraGroup, path: str) -> bool:
    # Brackets are common in file names, so only * and ? are wild.
    pattern = _folded(group.files).replace("\\", "/").replace("[", "[[]")
    return any(fnmatchcase(_folded(path), prefix + pattern) for prefix in ("", "*/"))


def _folded(name: str) -> str:
    """macOS stores accents apart from their letters, and editors do not."""
    return unicodedata.normalize("NFC", name).casefold()


class _StrictLoader(yaml.SafeLoader):
    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        """PyYAML builds a value that holds itself, which nothing can merge or print."""
        line = self.peek_event().start_mark.line + 1
        node = super().compose_node(parent, index)
        if node.end_mark is None:  # Only an alias gives a node whose end has not been read.
            raise ValueError(f"line {line} refers to the anchor that holds it. Write the value out.")
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """PyYAML keeps the last of two `camera:` headings, which would drop the first one's driver region unseen."""
        names = [name.value for name, _ in node.value]
        for index, (name, _) in enumerate(node.value):
            if name.value in names[:index]:
                raise ValueError(f'line {name.start_mark.line + 1} sets "{name.value}" a second time. Join the two.')
        return super().construct_mapping(node, deep)


def read_config(path: storage.PathLike) -> dict[str, Any]:
    try:
        values = yaml.load(storage.read_bytes(storage.absolute(path)), _StrictLoader) or {}
    except FileNotFoundError, IsADirectoryError:
        raise InputError(f'The configuration "{path}" is not a file.') from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold settings as `name: value` lines.")
    return values


def make_settings(*layers: Mapping[str, Any]) -> Settings:
    """Return the settings that `layers` give, a later one winning. None leaves a setting as it was."""
    values: dict[str, Any] = {}
    for layer in layers:
        values = _merged(values, layer)
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise InputError("\n".join(dict.fromkeys(map(_explain, error.errors())))) from None


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for name, value in changes.items():
        earlier = merged.get(name, {})
        if isinstance(value, Mapping):
            # A section given as a plain value stays as it is, for validation to report.
            merged[name] = _merged(earlier, value) if isinstance(earlier, Mapping) else earlier
        elif value is not None:
            merged[name] = value
    return merged


def _explain(problem: Mapping[str, Any]) -> str:
    # pydantic appends the member of a union that it tried, which is no setting's name.
    names = [str(part) for part in problem["loc"] if isinstance(part, int) or part.isidentifier()]
    where = f"setting {'.'.join(names)}" if names else "settings"
    if problem["type"] == "value_error":
        return f"{where}: {problem['ctx']['error']}"
    expected = EXPECTED.get(problem["type"], problem["msg"])
    if names[-1:] == ["fps"]:
        expected = 'Input should be "all" or a number above 0, up to 240'
    return f"{where}: {expected}, not {problem['input']!r}."
