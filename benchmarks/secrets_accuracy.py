"""Counts the secrets gate's alarms in installed libraries, and what it finds of random keys.

Usage: python benchmarks/secrets_accuracy.py
"""

import random
import string
from importlib.util import find_spec
from pathlib import Path

from orchestrator.gates.kinds.secrets.credentials import find

# Published code holds no live key, so every alarm is false. The first group handles keys and tokens
# all day, and was at hand when the rules were written. Do not tune the rules on the second.
LIBRARIES = (
    ("cryptography", "jwt", "mcp", "pydantic", "requests", "securesystemslib", "urllib3"),
    ("jinja2", "networkx", "psycopg", "starlette", "structlog", "typer", "uvicorn"),
)
LETTERS = string.ascii_letters + string.digits
SHAPES = (
    ('API_KEY = "{}"', LETTERS, 20),
    ("API_KEY={}", LETTERS, 32),
    ('secret = "{}"', "0123456789abcdef", 32),
    ('connect("{}")', LETTERS, 24),
    ('connect("{}")', LETTERS + "+/", 40),
)
TRIALS = 1000


def main() -> None:
    for names in LIBRARIES:
        files = (
            file for name in names for file in Path(find_spec(name).origin).parent.rglob("*.py")
        )
        lines = [line for file in files for line in file.read_text("utf-8").splitlines()]
        alarms = sum(any(find(line)) for line in lines)
        print(f"{alarms} false alarms in {len(lines):,} lines of {', '.join(names)}")
    chance = random.Random(1)
    for shape, alphabet, length in SHAPES:
        keys = ("".join(chance.choices(alphabet, k=length)) for _ in range(TRIALS))
        found = sum(any(find(shape.format(key))) for key in keys)
        print(f"{shape} with {length} of {len(alphabet)} characters: {found / TRIALS:.1%} found")


if __name__ == "__main__":
    main()
