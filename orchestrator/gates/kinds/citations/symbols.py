"""Whether a file has a symbol: by Universal Ctags where it is installed, else by whole words."""

import re
import shutil
from functools import cached_property
from pathlib import Path

from orchestrator.gates.commands.process import Runner

# With --options=NONE first, a repository's own .ctags.d cannot invent tags.
_CTAGS = "ctags --quiet --options=NONE --sort=no -x --_xformat=%N {file}"
_TIMEOUT = 30
_WORD = re.compile(r"[\w$]+")
_STRINGS = r"""(?P<string>"[^"\n]*"|'[^'\n]*')"""
_HASH_COMMENTS = re.compile(
    rf"(?s)\"{{3}}.*?(?:\"{{3}}|\Z)|'{{3}}.*?(?:'{{3}}|\Z)|{_STRINGS}|#[^\n]*"
)
_SLASH_COMMENTS = re.compile(rf"(?s){_STRINGS}|/\*.*?(?:\*/|\Z)|//[^\n]*")
_COMMENTS = {
    **dict.fromkeys(("py", "pyi", "rb", "sh"), _HASH_COMMENTS),
    **dict.fromkeys(("js", "jsx", "mjs", "cjs", "ts", "tsx", "go", "rs"), _SLASH_COMMENTS),
    **dict.fromkeys(("c", "h", "cc", "cpp", "hpp", "cs", "java", "kt", "php"), _SLASH_COMMENTS),
}


def words(text: str) -> set[str]:
    return set(_WORD.findall(text))


def has_ctags(runner: Runner) -> bool:
    if not shutil.which("ctags"):
        return False
    return "Universal Ctags" in runner.run("ctags --version", timeout=_TIMEOUT).output


class SourceFile:
    """`runner` runs Universal Ctags, and is None where that is not installed."""

    def __init__(self, file: Path, runner: Runner | None) -> None:
        content = file.read_bytes()
        self.text = content.decode("utf-8-sig", "replace")
        self.length = len(content.splitlines())
        self._file = file
        self._runner = runner
        self._comments = _COMMENTS.get(file.suffix.removeprefix("."))

    def lack(self, symbol: str, *, defined: bool = False) -> str | None:
        """Why this file does not have the symbol. In `a.b`, `a` may be the file's own name."""
        *owners, name = _WORD.findall(symbol)
        if not self._words.union(self._file.with_suffix("").parts).issuperset(owners):
            return "does not appear"
        if name not in self._words:
            return "does not appear"
        if not self._tags or name in self._tags:
            return None
        if name not in self._code_words:
            return "appears only in a comment or a string"
        # Ctags leaves out local names and attributes, which are defined by being assigned.
        if defined and not re.search(rf"{re.escape(name)} *(?::|=(?!=))", self.text):
            return "is used, but not defined,"
        return None

    @cached_property
    def _words(self) -> set[str]:
        return words(self.text)

    @cached_property
    def _tags(self) -> set[str]:
        if self._runner is None or self._comments is None:
            return set()
        done = self._runner.run(_CTAGS, timeout=_TIMEOUT, placeholders={"file": str(self._file)})
        return words(done.output) if done.exit_code == 0 else set()

    @cached_property
    def _code_words(self) -> set[str]:
        """The words outside comments and prose. A string of one word is a key, and counts."""
        assert self._comments
        return words(
            self._comments.sub(
                lambda m: m[0] if m["string"] and " " not in m[0] else " ", self.text
            )
        )
