"""Settings for reading a data set."""

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from ddray.settings.section import Section


class DatasetSettings(Section):
    frame_rate: PositiveFloat = 30.0
    """Of numbered images and OpenPose JSON files, which carry no time."""
    frame_size: tuple[PositiveInt, PositiveInt] | None = None
    """Width and height of the picture that OpenPose JSON files refer to."""
    view: str | None = None
    """The camera of Drive&Act or SynDD."""
    split: NonNegativeInt | None = None
    """The one split of Drive&Act to test on. By default each of them is a fold."""
    own_folds: bool = True
    """Whether a `fold` column or a data set's own split replaces the generated outer folds."""
