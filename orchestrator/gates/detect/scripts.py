"""A project's named commands: what each calls, and which of them are checks."""

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

_CALLER = re.compile(
    r"\b(?:npm|pnpm|yarn|bun|run-[sp]|npm-run-all2?|concurrently|pdm|poe|make|MAKE)\b([^;&|\n]*)"
)
_CHECKS = {"lint", "eslint", "types", "typecheck", "type", "typing", "tsc", "mypy", "pyright",
           "format", "fmt", "prettier", "style", "check"}  # fmt: skip
_FORMATS = {"format", "fmt", "prettier", "style"}
_NOT_CHECKS = {"fix", "write", "watch", "staged", "build", "gen", "generate", "update", "dev",
               "commit", "clean", "docs", "links", "size", "release", "publish"}  # fmt: skip
_CHECK_FLAG = r"(?:--check|--diff|--list-different| -[cl]\b)"
_REWRITES = re.compile(
    r"\s(?:--fix|--write|--apply|--in-place|--watch)(?![\w=-]*(?:false|dry-run))\b"
    r"|\b(?:prettier|tsc)\b[^;&|\n]* -w\b|\b(?:pre-commit|lint-staged)\b"
    rf"|\b(?:black|isort|ruff format|dprint fmt|oxfmt)\b(?![^;&|\n]*{_CHECK_FLAG})"
)
_RUNS_TESTS = re.compile(r"(?<![\w./-])(?:pytest|jest|mocha|ava|vitest)(?![\w./-])| --test\b")


def calls(text: str, program: str) -> bool:
    return bool(re.search(rf"(?<![\w.@:-])(?:{program})(?![\w/.:@-])", text))


def commands(text: str) -> list[str]:
    """The simple commands of a script. Quoted text is never split."""
    found = re.findall(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|[<>]&|[^;&|\n])+""", text)
    return [command.strip() for command in found if command.strip()]


class Scripts:
    """The scripts of a package.json, or the tasks of another runner, by name."""

    def __init__(self, texts: Mapping[str, object]) -> None:
        self.texts = {name: text for name, text in texts.items() if isinstance(text, str)}

    def reached(self, name: str) -> list[str]:
        """A script's name, and the names of all that run when it does."""
        names = [name] if name in self.texts else []
        for each in names:
            words = " ".join(_CALLER.findall(self.texts[each])).replace("npm:", " ")
            hooks = [f"{when}{mark}{each}" for when in ("pre", "post") for mark in ("", "_")]
            prefixes = [f"{start}*" for start in re.findall(r"/\^([\w:-]+)", words)]  # pnpm's /^a:/
            for word in (*hooks, *prefixes, *re.findall(r"[\w:.*/-]+", words)):
                names += [n for n in self.texts if fnmatchcase(n, word) and n not in names]
        return names

    def whole(self, *names: str) -> str:
        """All the text that these scripts run."""
        reached = dict.fromkeys(each for name in names for each in self.reached(name))
        return "\n".join(self.texts[name] for name in reached)

    def checks(self) -> list[str]:
        """The lint, format and type-check scripts that only read. None is a part of another."""
        found = [name for name in self._named_as_checks() if self._only_checks(name)]
        parts = {part for name in found for part in self.reached(name)[1:]}
        distinct = {self.texts[name]: name for name in reversed(found) if name not in parts}
        return list(reversed(distinct.values()))

    def fixers(self) -> list[str]:
        """The scripts that are named as checks, but rewrite what they find."""
        return [name for name in self._named_as_checks() if _REWRITES.search(self.whole(name))]

    def _named_as_checks(self) -> Iterator[str]:
        for name in self.texts:
            if _words(name) & _CHECKS and not _words(name) & _NOT_CHECKS:
                yield name

    def _only_checks(self, name: str) -> bool:
        text, words = self.whole(name), _words(name)
        if _REWRITES.search(text) or (_RUNS_TESTS.search(text) and "typecheck" not in text):
            return False
        # A formatter that is not known may write by default.
        says_so = words & {"check", "lint", "test"} or re.search(_CHECK_FLAG, text)
        return bool(says_so) or not words & _FORMATS


def _words(name: str) -> set[str]:
    return set(re.split(r"[^a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
