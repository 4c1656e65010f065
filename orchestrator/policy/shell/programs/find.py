"""find: its actions, and the files that they would reach."""

from __future__ import annotations

import os

from orchestrator.policy.effects import EXECUTE, WRITE
from orchestrator.policy.shell import patterns
from orchestrator.policy.shell.invocation import Invocation
from orchestrator.policy.shell.programs.shells import substituted
from orchestrator.policy.shell.values import ANY, NAME, known

_OPTIONS = ("-H", "-L", "-P", "-O1", "-O2", "-O3", "-E", "-X", "-d", "-s", "-x")  # GNU's and BSD's
_PLAIN = frozenset(
    """( ) ! , -a -and -o -or -not -true -false -print -print0 -prune -quit -ls -empty -depth -d
    -readable -writable -executable -xdev -mount -follow -daystart -noleaf -nouser -nogroup -nowarn
    -ignore_readdir_race""".split()  # noqa: SIM905
)
_WITH_VALUE = frozenset(
    """-name -iname -path -ipath -wholename -iwholename -regex -iregex -regextype -lname -ilname
    -type -xtype -maxdepth -mindepth -size -perm -user -group -uid -gid -links -inum -samefile -used
    -mtime -atime -ctime -mmin -amin -cmin -anewer -cnewer -fstype -printf
    -Btime -Bmin -Bnewer -mnewer -flags -xattrname""".split()  # noqa: SIM905
)
_WRITES_FILE = ("-fprint", "-fprint0", "-fls", "-fprintf")
_RUNS = ("-exec", "-execdir", "-ok", "-okdir")
_MAX_MATCHES = 2000

Term = tuple[str, list[str]]


def find(call: Invocation) -> str:
    args = call.args
    while args and args[0] in _OPTIONS:
        args = args[1:]
    count = next((i for i, arg in enumerate(args) if arg[:1] in ("-", "(", "!")), len(args))
    starts, terms = args[:count] or ["."], _terms(call, args[count:])
    call.lists()
    if any(start.startswith(ANY) for start in starts):
        call.does(EXECUTE)
    for index, (name, values) in enumerate(terms):
        call.shell.spend(index if name in ("-delete", *_RUNS) else 0)
        if name in _WRITES_FILE:
            call.writes(values[0] if values else ANY)
        elif name == "-delete":
            for path in _reached(call, starts, terms[:index]):
                call.writes_tree(path)
        elif name in _RUNS and values:
            _run(call, values, name.endswith("dir"), starts, terms[:index])
    if any(name in ("-printf", "-ls", *_RUNS) for name, _ in terms):
        return ANY
    return "\n".join([*_samples(starts, terms), NAME, ""])


def _terms(call: Invocation, args: list[str]) -> list[Term]:
    terms = []
    pending = args[::-1]
    while pending:
        name, values = pending.pop(), list[str]()
        if name in _RUNS:
            while pending and pending[-1] != ";" and [*values[-1:], pending[-1]] != ["{}", "+"]:
                values.append(pending.pop())
            del pending[-1:]
            if ANY in values:  # an unknown word could end the command and begin another action
                call.does(EXECUTE)
        elif name in _WITH_VALUE or name in _WRITES_FILE or name.startswith("-newer"):
            values = [pending.pop() for _ in range(1 + (name == "-fprintf")) if pending]
        elif name not in _PLAIN and name != "-delete":
            call.does(EXECUTE)
        terms.append((name, values))
    return terms


def _run(
    call: Invocation, command: list[str], elsewhere: bool, starts: list[str], tests: list[Term]
) -> None:
    """Judges an -exec command on sample paths, and again on the real matches if it writes."""
    state = call.shell.state
    if elsewhere:
        call.enter(ANY)
    with call.shell.log.collecting() as found:
        for item in (*_samples(starts, tests), NAME):
            call.runs(substituted(command, "{}", item))
        writes = any(effect.capability == WRITE for effect in found)
        if writes and not elsewhere and command[0] not in ("sh", "bash"):
            found.clear()
            for path in _reached(call, starts, tests):
                call.runs(substituted(command, "{}", path))
    call.shell.state = state


def _names(tests: list[Term]) -> list[str] | None:
    """The name patterns, one of which every found file must match. None if any name may pass."""
    names = []
    alternative: list[str] = []
    previous = ""
    for name, values in [*tests, ("-o", [])]:
        if name == "," or (name == "(" and previous in ("!", "-not")):
            return None
        if name in ("-name", "-iname") and values and previous not in ("!", "-not"):
            alternative = values
        elif name in ("-o", "-or"):
            if not alternative and previous != "-prune":
                return None
            names += alternative if previous != "-prune" else []
            alternative = []
        previous = name
    return names if names and all(map(known, names)) else None


def _samples(starts: list[str], tests: list[Term]) -> list[str]:
    """Sample paths for what is found, enough to recognise a search for secrets or rules."""
    names = _names(tests)
    if names is None:
        return [start for start in starts[:8] if start != "."]
    return [os.path.join(start, name.strip("*")) for start in starts[:8] for name in names[:8]]


def _reached(call: Invocation, starts: list[str], tests: list[Term]) -> list[str]:
    """Every path that passes the tests, and perhaps more."""
    names = _names(tests)
    if names is None:
        return [*starts, NAME]
    marked = (name.replace("\\", "").translate(patterns.AS_GLOB) for name in names)
    matchers = [patterns.matcher(name, ignore_case=True).match for name in marked]
    found = []
    for folder in (path for start in starts for path in call.paths(start)):
        if not known(folder):
            return [NAME]
        paths = [folder, *(entry.path for entry in call.shell.lister.below(folder))]
        found += [path for path in paths if any(test(os.path.basename(path)) for test in matchers)]
    if call.shell.lister.exhausted or len(found) > _MAX_MATCHES:
        return [*found[:_MAX_MATCHES], NAME]
    # It counts as a write even if nothing matches now, because earlier commands may create a match.
    return found or [os.path.join(start, names[0]) for start in starts]
