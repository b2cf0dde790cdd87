"""Settings for reading a data set."""

from pydantic import PositiveFloat

from ddray.settings.section import Section


class DatasetSettings(Section):
    frame_rate: PositiveFloat = 30.0
    """Of numbered images and OpenPose JSON files, which carry no time."""
