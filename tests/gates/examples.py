"""The code blocks of the docs, for tests to run."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def example(page, language):
    """The page's last block in this language."""
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[-1]
