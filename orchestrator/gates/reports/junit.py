"""Reads JUnit XML, in the dialects of pytest, vitest, Mocha, node's runner and the JVM's tools."""

import re
from collections.abc import Iterator
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import fromstring

from orchestrator.gates.reports.case import Case, Outcome
from orchestrator.gates.reports.produce import Unreadable
from orchestrator.gates.sources import JAVASCRIPT, SOURCE, ProjectFiles, is_test, named_as_test

_CLASS_FILES = (".py", ".java", ".kt", ".scala")
_CLASS_SET_UP = ("classMethod", "initializationError")
_NEVER_RAN = ("collection failure", "failed on setup")  # how pytest begins such a message
MOCHA_HOOK = re.compile(r'"(before|after) (all|each)" hook')
_FRAME = re.compile(r"^ +at (?:.*?\()?(?:async )?(?:file://)?(/.+?):\d+:\d+", re.M)


def read_junit(report: bytes, files: ProjectFiles) -> list[Case]:
    root = fromstring(report.lstrip())
    if root.tag not in ("testsuites", "testsuite"):
        raise Unreadable(f"<{root.tag}> is not the root of JUnit XML")
    return list(_cases(root, (), files))


def _cases(element: Element, suites: tuple[str, ...], files: ProjectFiles) -> Iterator[Case]:
    previous = None
    for child in element:
        if child.tag == "testsuite":
            yield from _cases(child, (*suites, child.get("name", "")), files)
        elif child.tag == "testcase":
            group, titles = _identity(child, suites, files)
            outcome, message = _outcome(child)
            # pytest lists a failed test a second time if its teardown fails too.
            if message.startswith("failed on teardown") and previous == (group, titles):
                continue
            previous = group, titles
            # Node reports a file that holds no test as one test that passed.
            if titles or outcome != "passed":
                broken = not titles and outcome == "failed"
                trace = "".join(child.itertext()) if outcome in ("failed", "broken") else ""
                origin = "" if group else _origin(trace, files)
                yield Case(group, titles, "broken" if broken else outcome, message, origin, trace)


def _origin(trace: str, files: ProjectFiles) -> str:
    """Node 20 names no test's file, but the stack of a failure usually does."""
    frames = _FRAME.findall(trace)
    paths = [path for frame in reversed(frames) if (path := files.find(unquote(frame)))]
    return next(filter(named_as_test, paths), "") or next(filter(is_test, paths), "")


def _identity(
    case: Element, suites: tuple[str, ...], files: ProjectFiles
) -> tuple[str, tuple[str, ...]]:
    classname, name = case.get("classname", ""), case.get("name", "")
    if name.endswith(SOURCE) and classname in (name, "test") and (path := files.find(name)):
        return path, ()
    file = files.find(case.get("file", "")) or ""
    if file and MOCHA_HOOK.match(name):  # it is reported in place of the tests that it stopped
        return file, ()
    if classname == "test":  # node gives every test this class, and nests its groups as suites
        return file, (*suites, name)
    in_file = (name,) if classname in ("", name) else (classname, name)
    if file.endswith(JAVASCRIPT) and files.find(classname) != file:
        return file, in_file
    if not classname and (module := _module(name, files)) and not module[1]:
        return module
    if path := files.find(classname):
        return path, tuple(name.split(" > "))
    if module := _module(classname, files):
        # The JVM's runners report a class whose set-up failed as a test of that class.
        if module[0].endswith(".py") or name not in ("", classname, *_CLASS_SET_UP):
            return module[0], (*module[1], name)
        return module[0], ()
    return (file, in_file) if file else (classname, (name,))


def _module(dotted: str, files: ProjectFiles) -> tuple[str, tuple[str, ...]] | None:
    """The file that a dotted class name starts with, and the classes inside it."""
    parts = re.split(r"[.$]", dotted)
    for length in range(len(parts), 0, -1):
        for suffix in _CLASS_FILES:
            if path := files.find("/".join(parts[:length]) + suffix):
                return path, tuple(parts[length:])
    return None


def _outcome(case: Element) -> tuple[Outcome, str]:
    problem = next((child for child in case if child.tag in ("failure", "error")), None)
    # Node marks a failing `todo` test as both, and does not fail the run for it.
    todo = case.find("skipped[@type='todo']") is not None
    if problem is None or todo:
        skipped = case.find("skipped") is not None or case.get("status") in ("notrun", "disabled")
        return "skipped" if skipped else "passed", ""
    message, text = problem.get("message", ""), (problem.text or "").strip()
    if message == _NEVER_RAN[0]:
        return "broken", text.rpartition("\n")[2].removeprefix("E").strip()
    never_ran = message.startswith(_NEVER_RAN) or problem.get("type") == "hookFailed"
    return "broken" if never_ran else "failed", message or text
