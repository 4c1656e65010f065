"""The rules of the built-in modes and workflows, as each version had them.

Each numbered folder here is one edition, and never changes. The newest has the present rules.
"""

from pathlib import Path

FOLDER = Path(__file__).parent


def editions() -> dict[int, Path]:
    """Each edition's folder, the newest first."""
    numbers = (int(folder.name) for folder in FOLDER.iterdir() if folder.name.isdigit())
    return {number: FOLDER / str(number) for number in sorted(numbers, reverse=True)}
