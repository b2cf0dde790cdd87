"""The base of every group of settings."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from ddray.errors import did_you_mean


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
