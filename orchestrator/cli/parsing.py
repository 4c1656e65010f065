"""Typer's command, with its complaints about a value in plain words."""

import re
from typing import Any

import typer
from typer.core import TyperCommand

# Newer versions of typer pass pydantic's wording on.
_PLAINER = {
    r"^Value error, ": "",
    r"^Input should be a valid integer.*": "give a whole number.",
    r"^Unable to parse input string as an integer.*": "give a smaller number.",
    r"^Input should be greater than or equal to (\S+)$": r"give \1 or more.",
    r"^Input should be less than or equal to (\S+)$": r"give \1 or less.",
}


class PlainCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except typer.BadParameter as error:
            for pattern, plainer in _PLAINER.items():
                error.message = re.sub(pattern, plainer, error.message)
            raise
