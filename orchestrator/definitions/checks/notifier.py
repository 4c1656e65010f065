"""A lint for `notify`, whose failure nobody sees until they look for it."""

import os
import re
from collections.abc import Iterator

from orchestrator.definitions.catalog import Catalog
from orchestrator.definitions.compile.config import relative_words
from orchestrator.definitions.problems import Problem

_SCRIPT = re.compile(r"[\w. -]+(/[\w. -]+)+\.(py|sh|[cm]?js|ts|rb|pl)")


def missing_scripts(catalog: Catalog) -> Iterator[Problem]:
    settings = catalog.settings
    words = relative_words(settings.model.notify.run) if settings.model.notify else []
    for path in () if "cd" in words else words:
        if _SCRIPT.fullmatch(path) and not os.path.exists(catalog.root / path):
            message = f"there is no file '{path}', so nobody would be told; add it"
            yield settings.document.key_at("notify").problem("missing-script", message)
