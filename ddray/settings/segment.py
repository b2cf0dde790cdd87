"""Settings for cutting recordings at their movements."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from ddray.settings.section import Section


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
