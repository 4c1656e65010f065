"""Finds a repository's members, and gives each check its name, its folder and its paths."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from orchestrator.gates.detect import compiled, hooks, java, node, python
from orchestrator.gates.detect.found import Entry, Guess, Member
from orchestrator.gates.detect.layout import Layout, joined, within
from orchestrator.journal.snapshot import GateSpec

_FINDERS = (python.find, node.find, compiled.find_go, compiled.find_cargo, java.find_maven,
            java.find_gradle, compiled.find_dotnet)  # fmt: skip
_PROSE = re.compile(r"\.(md|rst)$|^(LICEN[CS]E|COPYING|NOTICE|AUTHORS)|^\.git(ignore|attributes)$")


@dataclass(frozen=True)
class Check:
    """A guess as the config would have it, under a name such as `tests` or `lint.ruff`."""

    name: str
    ways: list[Entry]
    guess: Guess
    member: Member

    def spec(self, way: Entry) -> GateSpec:
        return GateSpec(name=self.name, kind=self.guess.kind, options=way, recheck=None, skip=None)


def find_members(layout: Layout) -> list[Member]:
    members = [member for find in _FINDERS for member in find(layout)]
    return sorted([*members, *hooks.find(layout)], key=lambda member: member.folder)


def checks_of(layout: Layout, members: list[Member]) -> list[Check]:
    """The test suites first. A lone one needs no name of its own."""
    suites = _tested(layout, members)
    pairs = [
        (m, guess) for m in members for guess in m.guesses if guess.kind != "tests" or m in suites
    ]
    taken: Counter[str] = Counter()
    checks = []
    for member, guess in sorted(pairs, key=lambda pair: pair[1].kind != "tests"):
        words = [member.folder, guess.name]
        if not guess.name and (not member.folder or _shares_folder(member, suites)):
            words.append(member.language)
        name = f"{guess.kind}.{_slug(' '.join(words))}"
        taken[name] += 1
        name += f"-{taken[name]}" if taken[name] > 1 else ""
        place: Entry = {"cwd": member.folder} if member.folder else {}
        # With no other suite, a change that is not under its paths would be tested by none.
        if member.folder and (guess.kind != "tests" or suites[1:]):
            place["paths"] = list(dict.fromkeys(_paths(layout, member, members)))
        lone = guess.kind == "tests" and not suites[1:]
        ways = [{**place, **way} for way in guess.ways]
        checks.append(Check("tests" if lone else name, ways, guess, member))
    return checks


def _tested(layout: Layout, members: list[Member]) -> list[Member]:
    """A suite with no test fails, so a member with none gets one only where no member has any."""

    def size(member: Member) -> int:
        return sum(path.endswith(member.sources) for path in layout.files(member.folder))

    able = [m for m in members if any(guess.kind == "tests" for guess in m.guesses)]
    return [member for member in able if member.has_tests] or sorted(able, key=size)[-1:]


def _shares_folder(member: Member, others: list[Member]) -> bool:
    return any(other is not member and other.folder == member.folder for other in others)


def _slug(text: str) -> str:
    slug = "-".join(re.findall(r"[a-z0-9]+", text.lower()))
    return slug if slug[:1].isalpha() else f"member-{slug}".rstrip("-")


def reach(member: Member, members: list[Member]) -> list[str]:
    """Its folder, and those of the members that it depends on at any depth."""
    folders = [member.folder]
    for folder in folders:
        needs = (m.needs for m in members if (m.folder, m.language) == (folder, member.language))
        folders += sorted({need for each in needs for need in each}.difference(folders))
    return folders


def _paths(layout: Layout, member: Member, members: list[Member]) -> Iterator[str]:
    """What can change a member's results: itself, all that it depends on, and what is shared."""
    yield from (joined(folder, "**") for folder in reach(member, members))

    # Any member may read code that belongs to none, and its workspace's lock file and settings.
    top = member.workspace or ""
    owners = [m.folder for m in members if m.folder != top and m.sources]
    for path in layout.files(top, owners):
        head, slash, _ = path.partition("/")
        if not slash and not _PROSE.search(path) and member.workspace is not None:
            yield joined(top, path)
        elif path.endswith(member.sources) and not layout.is_aside(path):
            holds_members = any(within(owner, joined(top, head)) for owner in owners)
            yield joined(top, f"{head}/**" if slash and not holds_members else path)
