"""What users can set, and the file that holds it."""

import os
import re
import unicodedata
import zoneinfo
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    ValidationError,
    model_serializer,
    model_validator,
)

from ddray import storage
from ddray.errors import InputError, did_you_mean

Rate = Annotated[float, Field(gt=0, le=240)] | Literal["all"]
"""Samples per second of video, or every frame."""
Precision = Literal["auto", "f32", "bf16", "int8-f32"]
EXPECTED = {
    "model_type": "Input should be indented `name: value` lines",
    "tuple_type": "Input should be a list in square brackets",
}
"""YAML's words for what pydantic names in Python's."""


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_names(cls, values: Any) -> Any:
        if values is None:  # a YAML heading whose lines are all commented out
            return {}
        for name in values if isinstance(values, dict) else ():
            if name not in cls.model_fields:
                hint = did_you_mean(str(name), cls.model_fields) or f" Known here: {', '.join(cls.model_fields)}."
                raise ValueError(f'unknown setting "{name}".{hint}')
        return values


def _check_region(region: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
    left, top, right, bottom = region
    if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
        raise ValueError(f"{list(region)} is not [left, top, right, bottom] as shares of the picture, from 0 to 1.")
    return region


Region = Annotated[tuple[float, float, float, float], AfterValidator(_check_region)]


REVIEWED_CLIP = re.compile(
    r"/review/clips/(?P<id>[0-9a-f]{24})_(?P<start>\d+)-(?P<end>\d+)(?:_(?P<region>\d+(?:-\d+){3}))?\.mp4\Z"
)
"""`ddray review` has cropped, turned and mirrored it already. Its name's numbers are thousandths."""


class Camera(Section):
    driver_region: Region | None = None
    """Where the driver sits in the picture once it is cropped and rotated, before any mirroring."""
    mirror: bool = False
    track: NonNegativeInt | None = None
    """Which of the file's video tracks shows the cabin, counting from 0."""
    crop: Region | None = None
    """The part that shows the cabin, in the picture as a player shows it."""
    rotate: Literal[0, 90, 180, 270, -90] = 0
    """The degrees clockwise that turn the cropped picture upright."""

    @model_serializer(mode="wrap")
    def _saved(self, dump: SerializerFunctionWrapHandler, info: SerializationInfo) -> dict[str, Any]:
        """Store keys are made from this, so a crop or a rotation appears only where there is one."""
        optional = () if info.round_trip else ("crop", "rotate")
        return {name: value for name, value in dump(self).items() if value or name not in optional}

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
    def _saved(self, dump: SerializerFunctionWrapHandler, info: SerializationInfo) -> dict[str, Any]:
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
    precision: Precision = "auto"
    pose: PoseSettings = PoseSettings()
    backbone: BackboneSettings = BackboneSettings()
    weights_folder: str | None = None
    """Holds networks' weights, for machines that cannot download them."""


Heading = Annotated[str, Field(pattern=r"\w")]


class ColumnSettings(Section):
    """What a table, or a labelling tool's export, calls each thing that ddray needs."""

    path: Heading | None = None
    performer: Heading | None = None
    action: Heading | None = None
    start: Heading | None = None
    end: Heading | None = None
    duration: Heading | None = None
    fold: Heading | None = None
    started_at: Heading | None = None


class DatasetSettings(Section):
    frame_rate: Annotated[float, Field(ge=0.001, le=10_000)] | None = None
    """Of numbered images, OpenPose JSON files and bare streams that state none."""
    frame_size: tuple[PositiveInt, PositiveInt] | None = None
    """Width and height of the picture that OpenPose JSON files refer to."""
    view: str | None = None
    """The camera of a public data set, or part of the name of the one to read of an ELAN file's videos."""
    split: NonNegativeInt | None = None
    """The one split of Drive&Act to test on. By default each of them is a fold."""
    own_folds: bool = True
    """Whether a `fold` column or a data set's own split replaces the generated outer folds."""

    columns: ColumnSettings = ColumnSettings()
    time_unit: Literal["s", "ms", "min", "frames"] = "s"
    """Of `columns.start`, `columns.end` and `columns.duration`."""
    first_frame: Literal[0, 1] = 0
    """The number that a table gives to a recording's first frame."""
    end_frame_included: bool = False
    label_rate: Annotated[float, Field(ge=0.001, le=10_000)] | None = None
    """The frames per second that a table or an export counts in. By default, each video's own."""
    videos: str | None = None
    """The folder in which to look for the videos that an export names, relative to the data set."""
    performer_folder: PositiveInt | None = None
    """The folder above each recording that is named after its performer: 1 is the one that holds it."""
    performer_pattern: re.Pattern[str] | None = None
    """Its first group is the performer in each recording's path."""

    @model_validator(mode="after")
    def _check_choices(self) -> Self:
        columns = self.columns
        if sum(map(bool, (columns.performer, self.performer_folder, self.performer_pattern))) > 1:
            raise ValueError("set only one of columns.performer, performer_folder and performer_pattern.")
        if columns.end and columns.duration:
            raise ValueError("set only one of columns.end and columns.duration.")
        if self.time_unit != "s" and not (columns.start or columns.end or columns.duration):
            raise ValueError("time_unit is the unit of columns.start and columns.end. Name those columns too.")
        return self


class SegmentSettings(Section):
    min_area: Annotated[float, Field(gt=0, le=1)] = 0.001
    """The smallest connected patch of change that counts as movement, as a share of the picture."""
    min_pause_s: NonNegativeFloat = 0.6
    """Shorter stillness, as when a hand turns round, does not end a segment."""
    min_duration_s: NonNegativeFloat = 0.4
    """Shorter movement, such as a cut or a flash of light, is no segment."""
    max_duration_s: PositiveFloat = 10.0
    """Longer movement is cut into equal parts."""

    @model_validator(mode="after")
    def _check_durations(self) -> Self:
        if self.max_duration_s < 2 * self.min_duration_s:
            raise ValueError(
                f"max_duration_s ({self.max_duration_s:g}) must be at least twice min_duration_s "
                f"({self.min_duration_s:g}), since longer movements are cut into equal parts."
            )
        return self


class Rule(Section):
    """Names a sequence of a `phog` model's labels as one action."""

    action: Annotated[str, Field(min_length=1)]
    sequence: Annotated[tuple[str, ...], Field(min_length=1)]
    max_gap_s: NonNegativeFloat = 5.0
    """The longest stillness between two of its movements."""


class ActionSettings(Section):
    severity: NonNegativeFloat | None = None
    """How much one event counts against a driver. By default it is told from the action's name."""
    min_confidence: Annotated[float, Field(ge=0, le=1)] | None = None
    """An event of this action that is less sure is uncertain."""
    ignore: bool = False
    """Whether its time is taken for normal driving."""


class DetectSettings(Section):
    normal: str | tuple[str, ...] | None = None
    """The labels of normal driving. By default there is one, which is recognised by its name."""
    actions: dict[str, ActionSettings] = {}
    normal_share: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The share of time that is expected to be normal driving. By default, what the model assumes."""
    min_confidence: Annotated[float, Field(ge=0, le=1)] | None = None
    """Below it, time is uncertain. By default, a quarter of the way from chance to certainty."""

    step_s: Annotated[float, Field(ge=0.1, le=10)] = 0.5
    window_s: Annotated[float, Field(ge=0.5, le=30)] | None = None
    """By default, the length of the model's training clips."""
    short_window_weight: Annotated[float, Field(ge=0, le=1)] = 0.5
    """How much the second around a step counts, beside its whole window. It makes boundaries sharp."""
    smoothing_s: NonNegativeFloat = 0.25
    """A change of action must be worth this long at odds of ten to one."""
    min_duration_s: NonNegativeFloat = 1.5

    check_seat: bool = True
    """Whether a model that needs no pose still has the pose tell an empty seat. Turn it off for depth pictures."""
    still_is_normal: bool = False
    """Whether the time between a `phog` model's motion segments is normal driving, rather than uncertain."""
    rules: tuple[Rule, ...] = ()


TIME_GROUPS = ("year", "month", "day", "hour", "minute", "second")
NAME_GROUPS = ("vehicle", "lens", *TIME_GROUPS)


def _name_pattern(value: Any) -> Any:
    """pydantic would say only that the expression is invalid, and not where."""
    try:
        pattern = re.compile(value) if isinstance(value, str) else value
    except re.PatternError as error:
        raise ValueError(f"{value} is not a regular expression: {error}. A group is written (?P<lens>...).") from None
    if not isinstance(pattern, re.Pattern):
        return pattern
    known = f"Known groups: {', '.join(NAME_GROUPS)}."
    if not pattern.groupindex:
        raise ValueError(f"{pattern.pattern} has no named group, such as (?P<lens>[FI]). {known}")
    for name in pattern.groupindex:
        if name not in NAME_GROUPS:
            raise ValueError(f'unknown group "{name}".{did_you_mean(name, NAME_GROUPS) or f" {known}"}')
    lacking = [name for name in TIME_GROUPS[:-1] if name not in pattern.groupindex]
    if lacking and pattern.groupindex.keys() & TIME_GROUPS:
        raise ValueError(f"a start time also needs a group for the {', '.join(lacking)}. Only second may be left out.")
    return pattern


def _time_zone(name: str) -> str:
    zones = {zone.casefold(): zone for zone in zoneinfo.available_timezones()}
    if zone := zones.get(name.strip().replace(" ", "_").casefold()):
        return zone
    hint = did_you_mean(name, zones.values()) or " Give a name such as Europe/Berlin or America/Chicago."
    raise ValueError(f'"{name}" is not a time zone.{hint}')


class FleetSettings(Section):
    roster: str | None = None
    """A table of who drove which vehicle when."""
    pattern: Annotated[re.Pattern[str], BeforeValidator(_name_pattern)] | None = None
    """Searched in each video's listed path. Its named groups give the vehicle, the lens and the start time."""
    time_zone: Annotated[str, AfterValidator(_time_zone)] | None = None
    """Of the cameras' clocks. Times that state a zone are converted to it."""
    skip_road_facing: bool = True
    keep_features: bool = True
    """Whether features are kept, so that a new model or setting can score footage that is gone."""
    clips: NonNegativeInt = 0
    """How many of the worst events are cut out as clips. They show faces."""


class PretrainedSettings(Section):
    actions: dict[str, tuple[Annotated[str, Field(pattern=r"\S")], ...]] = {}
    """Sentences for each further action. They replace those of a built-in action, and an empty list removes it."""


class EvaluationSettings(Section):
    experiments: tuple[str, ...] | None = None
    """By default, all that the input allows."""
    quick: bool = False
    seed: NonNegativeInt = 0
    seeds: Annotated[int, Field(ge=1, le=100)] = 1
    """How often the nested cross-validation runs, with `seed` and those after it."""
    outer_folds: Annotated[int, Field(ge=2)] = 5
    inner_folds: Annotated[int, Field(ge=2)] = 3
    random_protocols: tuple[Literal["holdout", "kfold"], ...] = ("holdout", "kfold")
    repeats: Annotated[int, Field(ge=1, le=1000)] = 10
    save_models: bool = True
    beyond_paper: bool = True
    """Whether the skeleton LSTMs are regularised, which the paper's are not."""
    labels: dict[str, Annotated[str, Field(min_length=1)]] = Field(default_factory=dict)
    """A new name for some actions, or "ignore" to leave their clips out."""


class ClusterSettings(Section):
    workers: PositiveInt | None = None
    """By default, one per CPU."""
    gpus_per_worker: Annotated[float, Field(ge=0, le=1)] | None = None
    """By default a whole GPU for a GPU worker, and half for a worker that runs a user's own GPU extractor."""
    gpu_workers: PositiveInt | None = None
    """By default, as many as the cluster's GPUs hold."""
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
    fleet: FleetSettings = FleetSettings()
    pretrained: PretrainedSettings = PretrainedSettings()
    cluster: ClusterSettings = ClusterSettings()

    _inherited_cameras: tuple[CameraGroup, ...] = ()

    def with_inherited_cameras(self, groups: Iterable[Mapping[str, Any]]) -> Self:
        """Return these settings over a model's camera groups, which apply before their own."""
        settings = self.model_copy()
        settings._inherited_cameras = tuple(map(CameraGroup.model_validate, groups))
        return settings

    @property
    def inherited_cameras(self) -> list[dict[str, Any]]:
        return [group.model_dump(mode="json") for group in self._inherited_cameras]

    def camera_for(self, path: str) -> Camera:
        """Return `camera`, changed by what the first group that matches `path` sets."""
        camera = self.camera
        for groups in (self._inherited_cameras, self.cameras):
            if group := next((group for group in groups if matches(group, path)), None):
                changes = {name: getattr(group, name) for name in group.model_fields_set - {"files"}}
                camera = camera.model_copy(update=changes)
        if clip := REVIEWED_CLIP.search(path):  # Its path matches no van's group, so its name has that van's region.
            own = clip["region"] and [int(edge) / 1000 for edge in clip["region"].split("-")]
            return Camera.model_validate({"driver_region": own or camera.decoded_region})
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
        if isinstance(value, Mapping) and name != "labels":  # Those are the user's words, not settings.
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


def home() -> str:
    """Return the folder of the default store and runs. A Ray job's working directory would not outlast it."""
    return storage.absolute(os.environ.get("DDRAY_HOME") or "~/ddray")


def default_store() -> str:
    return storage.join(home(), "store")
