"""Field types that definitions, gate options and artifacts share."""

import re
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictInt,
    WithJsonSchema,
)

_DURATION = r"(\d+(?:\.\d+)?) ?(ms|s|m|h)?"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, None: 1}


def reads_as_false(value: object) -> bool:
    """Whether a person would take the value to mean "off", in quotes or not."""
    words = ("false", "no", "off", "none", "null", "nil", "never", "0", "~", "")
    return str(value).strip().lower() in words


class Strict(BaseModel):
    """A model in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)


def _name_pattern(value: str) -> str:
    if not re.fullmatch(r"!?[^,!\s][^,]*", value) or not value.isprintable():
        raise ValueError(f"'{value}' is not a pattern for one name; write one such as '*@acme.com'")
    return value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


_NamePatterns = Annotated[
    list[Annotated[str, AfterValidator(_name_pattern)]],
    Field(min_length=1),
    BeforeValidator(_listed, list[str] | str),
]


class Signers(Strict):
    """Whose signatures something needs."""

    by: _NamePatterns = Field(["*"], description="Patterns for names in .modegate/allowed_signers")
    count: StrictInt = Field(1, ge=1, le=100, description="How many different people must sign")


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
