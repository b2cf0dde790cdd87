"""Settings for finding events in long recordings."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat

from ddray.settings.section import Section


class Rule(Section):
    """Names a sequence of a `phog` model's labels as one action."""

    action: Annotated[str, Field(min_length=1)]
    sequence: Annotated[tuple[str, ...], Field(min_length=1)]
    max_gap_s: NonNegativeFloat = 5.0
    """The longest stillness between two of its movements."""


class DetectSettings(Section):
    normal: str | None = None
    """The label of normal driving. By default it is recognised by its name."""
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

    still_is_normal: bool = False
    """Whether the time between a `phog` model's motion segments is normal driving, rather than uncertain."""
    rules: tuple[Rule, ...] = ()
