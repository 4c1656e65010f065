"""Field types that definitions, gate options and artifacts share."""

import re
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

_DURATION = r"(\d+(?:\.\d+)?) ?(ms|s|m|h)?"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, None: 1}


def reads_as_false(value: object) -> bool:
    """Whether a person would take the value to mean "off", in quotes or not."""
    words = ("false", "no", "off", "none", "null", "nil", "never", "0", "~", "")
    return str(value).strip().lower() in words


class Strict(BaseModel):
    """A model in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)


def _seconds(value: object) -> float:
    match = re.fullmatch(_DURATION, str(value).strip())
    if not match:
        raise ValueError(f"'{value}' is not a duration; write one such as 90s, 5m or 1h")
    return float(match[1]) * _SECONDS[match[2]]


Duration = Annotated[
    float,
    Field(gt=0, le=7 * 24 * 3600),
    BeforeValidator(_seconds),
    WithJsonSchema({"type": ["string", "number"], "pattern": f"^{_DURATION}$"}),
]
Dollars = Annotated[float, Field(gt=0, le=10**9, strict=True, allow_inf_nan=False)]
TokenCount = Annotated[int, Field(gt=0, le=10**15, strict=True)]
