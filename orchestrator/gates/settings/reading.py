"""Finds all that one tree says about how a command's tools behave."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from orchestrator.gates.protocol import Context
from orchestrator.gates.settings.parsing import plain_lines, recipes, settings_in
from orchestrator.gates.settings.tools import MAKERS, RUFF, SHARED, TASK_RUNNERS, Tool, called_in
from orchestrator.gates.sources import ProjectFiles, is_test, text_of

_WORD = re.compile(r"[;&|(\n]|[^\s;&|()=\"'`]+")
# The word after one of these is a program or its settings, and not a file to be checked.
_LEADS = re.compile(
    r"[;&|(\n]|-[cp]|--[\w-]*(config|rcfile|ignore-path|project|baseline|ini)[\w-]*"
    r"|(.*/)?((ba|z|da)?sh|python[\d.]*|node|tsx|source|exec|run)"
)
_PACKAGE_MANAGER = re.compile(r"\b(npm|pnpm|yarn|bun|turbo|run-[sp]|npm-run-all)\b")
_INCLUDE = re.compile(r"""\b(?:extends?|import|require|from)\b[^"']*["']([^"']+)["']""")
_TASK = re.compile(r'tool\.(?:poe\.tasks|pdm\.scripts)\.([^. ]+)\S* = "?(.*?)"?')
_PYTEST_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", *SHARED)
_ADDOPTS = re.compile(r'[\w.:]*pytest[\w.]*\.addopts = "(.*)"')
_COVERAGE_FLAG = re.compile(r"--(?:no-)?cov\S*(?: +[^-\s]\S*)?")
WHOLE_FILE = "(this file)"  # an empty file matters too: it hides the settings of the folders above


class Settings:
    """`lines` has the settings by file. `tools` are those of `known` that the command calls."""

    def __init__(
        self, context: Context, tree: str, command: str, known: Sequence[Tool], cwd: str = "."
    ) -> None:
        self._files = ProjectFiles(context.root, context.worktree.entries(tree), cwd)
        self._text = cache(lambda path: text_of(context, tree, path))
        self._parsed = cache(lambda path: settings_in(path, self._text(path)))
        self.lines: dict[str, list[str]] = {}
        self.command = self._with_scripts(command)
        self.tools = called_in(self.command, known)
        for tool in self.tools:
            if tool is not RUFF or "--isolated" not in self.command:
                self._add_tool(tool)
        if any("pytest" in tool.programs for tool in self.tools):
            self._add_coverage_flags()
        self._add_included()

    def _with_scripts(self, command: str) -> str:
        """The command and every script that it calls. The scripts count as settings."""
        texts, tasks = [command], []
        for text in texts:
            found = [*self._package_scripts(text), *self._named_files(text), *self._recipes(text)]
            texts += [line for line in dict.fromkeys(found) if line not in texts]
            for runner in TASK_RUNNERS:
                if runner.is_called_in(text):
                    every = self._add_tool(runner)
                    tasks += ("poe" in runner.programs and self._named_tasks(text)) or every
        return "\n".join([*texts, *tasks])

    def _named_tasks(self, text: str) -> list[str]:
        """The tasks of Poe or PDM that a command reaches. The others may do anything."""
        lines = (
            line for path in self._named(["pyproject.toml"]) for line in self.lines.get(path, ())
        )
        tasks = [match.groups() for match in map(_TASK.fullmatch, lines) if match]
        reached = [text]
        for each in reached:
            names = {
                f"{when}{word}" for word in _WORD.findall(each) for when in ("", "pre_", "post_")
            }
            reached += [task for name, task in tasks if name in names and task not in reached]
        return reached[1:]

    def _recipes(self, text: str) -> Iterator[str]:
        for maker in (maker for maker in MAKERS if maker.is_called_in(text)):
            for path in sorted(filter(maker.owns, self._files.paths)):
                lines = self._add(path, recipes(self._text(path), text))
                yield "\n".join(line.lstrip("@-") for line in lines)

    def _package_scripts(self, text: str) -> Iterator[str]:
        if not _PACKAGE_MANAGER.search(text):
            return
        names = {f"{when}{word}" for word in _WORD.findall(text) for when in ("", "pre", "post")}
        for path in self._named(["package.json"]):
            for line in self._parsed(path) or ():
                key, _, script = line.partition(" = ")
                if key.startswith("scripts.") and key.removeprefix("scripts.") in names:
                    self._add(path, [line])
                    yield script[1:-1].replace('\\"', '"')

    def _named_files(self, text: str) -> Iterator[str]:
        """Add the scripts and settings that a command names, and yield the shell scripts' text."""
        words = _WORD.findall(text)
        for before, word in zip([";", *words], words, strict=False):
            if not (_LEADS.fullmatch(before) or word.endswith(".sh") or word.startswith("./")):
                continue
            path = self._files.find(word)
            shell = path and (path.endswith(".sh") or re.match(r"#!.*sh\b", self._text(path)))
            if path and (shell or (_LEADS.fullmatch(before) and not is_test(path))):
                self._add_file(path)
                yield self._text(path) if shell else ""
            elif "config" in before:
                folder = f"{posixpath.normpath(word)}/"
                for inside in (p for p in self._files.paths if p.startswith(folder)):
                    self._add_file(inside)

    def _add_tool(self, tool: Tool) -> list[str]:
        """Add a tool's settings, and return them."""
        found = []
        for path in sorted(filter(tool.owns, self._files.paths)):
            # Vite's file is mostly about the build.
            if "vite.config" not in path or "coverage" in self._text(path):
                self._add_file(path)
                found += self.lines[path]
        own = re.compile(f"(?:{'|'.join(map(re.escape, tool.keys.split()))})[ .:-]")
        for path in self._named(SHARED) if tool.keys else ():
            parsed = self._parsed(path)
            lines = plain_lines(self._text(path)) if parsed is None else filter(own.match, parsed)
            found += self._add(path, lines)
        return [line.partition(" = ")[2].strip('"') or line for line in found]

    def _add_coverage_flags(self) -> None:
        """Other flags in pytest's `addopts` cannot make a line count as covered."""
        for path in self._named(_PYTEST_FILES):
            options = (_ADDOPTS.fullmatch(line) for line in self._parsed(path) or ())
            words = " ".join(match[1] for match in options if match).replace("\\n", " ")
            flags = _COVERAGE_FLAG.findall(words)
            self._add(path, [f"pytest's addopts has {flag}" for flag in flags])
            list(self._named_files(" ".join(["pytest", *flags])))

    def _add_included(self) -> None:
        """Add the project's files that these settings extend, import or are links to."""
        paths = list(self.lines)
        for path in paths:
            names = [name for line in self.lines[path] for name in _INCLUDE.findall(line)]
            for name in [*names, self._text(path)[:500]]:  # a link's content is its target
                stem = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
                for other in (stem + end for end in ("", ".js", ".ts", ".json")):
                    if other in self._files.paths and other not in paths:
                        self._add_file(other)
                        paths += [other] if other in self.lines else []

    def _add_file(self, path: str) -> None:
        if path.rpartition("/")[2] not in SHARED:
            parsed = self._parsed(path)
            lines = plain_lines(self._text(path)) if parsed is None else parsed
            self.lines[path] = [WHOLE_FILE, *lines]

    def _add(self, path: str, lines: Iterable[str]) -> list[str]:
        new = [line for line in lines if line not in self.lines.get(path, ())]
        if new:
            self.lines.setdefault(path, []).extend(new)
        return new

    def _named(self, names: Sequence[str]) -> list[str]:
        return sorted(path for path in self._files.paths if path.rpartition("/")[2] in names)
