"""The members that have a package.json, and their checks."""

import json
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

from orchestrator.gates.detect import node_tests
from orchestrator.gates.detect.found import Adopt, Member
from orchestrator.gates.detect.layout import Layout, joined, listed, relative, table, texts, upward
from orchestrator.gates.detect.scripts import Scripts, calls, commands
from orchestrator.gates.sources import JAVASCRIPT, is_test

_LOCKS = {"pnpm-lock.yaml": "pnpm", "pnpm-workspace.yaml": "pnpm", "yarn.lock": "yarn",
          "bun.lock": "bun", "bun.lockb": "bun", "package-lock.json": "npm"}  # fmt: skip
_EXECUTE = {"npm": "npx --no-install", "pnpm": "pnpm exec", "yarn": "yarn run", "bun": "bun run"}
_DEPENDENCIES = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
_TEST_SCRIPTS = ("test", "test:unit", "test:ci", "unit", "tests")
_RECURSES = re.compile(r"\b(npm .*(--workspaces|-ws)\b|pnpm .*(-r|--recursive)\b|yarn workspaces)")
_ORCHESTRATORS = "turbo|nx|lerna"
# For a linter that no script runs in check mode: the flag that writes, and the one that does not.
_READ_ONLY = {
    "eslint": (r" --fix(-type[ =]\S+)?\b", ""),
    "prettier": (r" (--write|-w)\b", " --check"),
    "biome": (r" --(write|fix|apply(-unsafe)?|unsafe)\b", ""),
    "oxlint": (r" --fix\S*", ""),
    "standard": (r" --fix\b", ""),
}


@dataclass(frozen=True)
class _Package:
    layout: Layout
    folder: str

    @cached_property
    def manifest(self) -> dict[str, Any]:
        return self.layout.data(self.folder, "package.json")

    @cached_property
    def scripts(self) -> Scripts:
        return Scripts(table(self.manifest, "scripts"))

    @cached_property
    def wants(self) -> dict[str, Any]:
        return {name: at for key in _DEPENDENCIES for name, at in table(self.manifest, key).items()}

    @cached_property
    def workspace(self) -> "_Package | None":
        above = (_Package(self.layout, folder) for folder in list(upward(self.folder))[1:])
        return next((p for p in above if listed(self.folder, p.folder, p.member_globs)), None)

    @property
    def member_globs(self) -> list[str]:
        own = self.manifest.get("workspaces")
        pnpm = self.layout.data(self.folder, "pnpm-workspace.yaml").get("packages")
        return [*texts(own), *texts(table(own).get("packages")), *texts(pnpm)]

    @cached_property
    def manager(self) -> str:
        top = self.workspace or self
        named = str(top.manifest.get("packageManager")).partition("@")[0]
        locked = (name for lock, name in _LOCKS.items() if self.layout.has(top.folder, lock))
        return named if named in _EXECUTE else next(locked, "npm")

    @property
    def available(self) -> set[str]:
        return {*self.wants, *(self.workspace.wants if self.workspace else ())}

    @property
    def test_script(self) -> str | None:
        real = (n for n in _TEST_SCRIPTS if n in self.scripts.texts)
        stub = r"echo\b[^;&|]*(&& exit \d)?|exit \d|true|"
        return next(
            (n for n in real if not re.fullmatch(stub, self.scripts.texts[n].strip())), None
        )

    def call(self, script: str) -> str:
        # `bun test` is Bun's own runner, and `pnpm test` may take added flags for its own.
        run = "" if script == "test" and self.manager in ("npm", "yarn") else " run"
        return f"{self.manager}{run} {shlex.quote(script)}"

    def is_imported_as_a_build(self) -> bool:
        """Whether it has a build, and names as its entry something that git does not have."""
        return "build" in self.scripts.texts and bool(self._absent("main", "module", "exports"))

    def tests_a_build_made_apart(self, members: list[str]) -> bool:
        """Whether its tests use its own build output, which its test script does not renew."""
        script, layout = self.test_script or "", self.layout
        runs, build = self.scripts.whole(script), self.scripts.texts.get("build", "").strip()
        if not build or "build" in self.scripts.reached(script) or build in commands(runs):
            return False
        files = layout.files(self.folder, members)
        entries = self._absent("main", "module", "exports", "bin")
        outputs = {relative(entry, self.folder).partition("/")[0] for entry in entries}
        outputs = (outputs | {"dist", "build"}) - {path.partition("/")[0] for path in files}
        signs = [rf"""(?<![\w-])(?:\.\.?/)+{re.escape(name)}[/"'`]""" for name in outputs]
        signs += [rf"""(?<![^\s"'`]){re.escape(name)}/""" for name in outputs]
        if self.is_imported_as_a_build() and (own := self.manifest.get("name")):
            signs.append(rf"""(?:from|import|require)[ (]*["']{re.escape(str(own))}[/"']""")
        tests = (path for path in files if is_test(path) and path.endswith(JAVASCRIPT))
        sources = chain([runs], (layout.text(self.folder, path) for path in tests))
        return any(re.search(sign, source) for source in sources for sign in signs)

    def _absent(self, *keys: str) -> set[str]:
        """The entry points under these keys that git does not have."""
        entries = json.dumps([self.manifest.get(key) for key in keys])
        values = (match[1] for match in re.finditer(r'"([^"]*)"(:?)', entries) if not match[2])
        starts = {joined(self.folder, value.partition("*")[0]) for value in values}
        return {s for s in starts if not any(path.startswith(s) for path in self.layout.paths)}

    def only_recurses(self, script: str) -> bool:
        """Whether a workspace's script does nothing but run each member's of the same name."""
        first, *others = commands(self.scripts.whole(script)) or [""]
        return not others and bool(_RECURSES.search(first)) and first.split().count(script) == 1


def find(layout: Layout) -> Iterator[Member]:
    every = (_Package(layout, folder) for folder in layout.folders("package.json"))
    packages = [p for p in every if p.workspace or not layout.is_aside(p.folder)]
    folders = [package.folder for package in packages]
    for package in packages:
        set_up = f"install the project's packages with `{package.manager} install`"
        member = Member(package.folder, "Node", JAVASCRIPT, set_up)
        member.workspace = package.workspace.folder if package.workspace else None
        member.needs = {other.folder for other in _needed(package, packages)}
        if not _tested_by_workspace(package):
            _tests(member, package, packages, layout.has_tests(package.folder, JAVASCRIPT, folders))
        _checks(member, package)
        yield member


def _needed(package: _Package, packages: list[_Package]) -> Iterator[_Package]:
    specs = (str(spec).partition(":") for spec in package.wants.values())
    paths = {
        joined(package.folder, at) for how, _, at in specs if how in ("file", "link", "portal")
    }
    for other in packages:
        named = other.workspace and str(other.manifest.get("name")) in package.wants
        if other != package and (named or other.folder in paths):
            yield other


def _tested_by_workspace(package: _Package) -> bool:
    """Whether the workspace's own test script, which then runs whole, has this member's tests."""
    top = package.workspace
    if not top or not top.test_script or top.only_recurses(top.test_script):
        return False
    return _reaches_members(top.scripts.whole(top.test_script)) or not package.test_script


def _reaches_members(script: str) -> bool:
    return bool(_RECURSES.search(script)) or calls(script, _ORCHESTRATORS)


def _tests(member: Member, package: _Package, packages: list[_Package], has_tests: bool) -> None:
    execute, dashes = _EXECUTE[package.manager], " --" if package.manager == "npm" else ""
    if name := package.test_script:
        if package.only_recurses(name):
            return
        call, script = package.call(name), package.scripts.texts[name]
        whole = package.scripts.whole(name)
    else:
        member.has_tests = has_tests
        runner = next((name for name in ("vitest", "jest") if name in package.available), None)
        call = script = whole = f"{execute} {runner}" if runner else _built_in_runner(package)
        dashes = ""
    available = package.available
    if name and _reaches_members(whole):  # it is their runners that are to give the reports
        members = [other for other in packages if other.workspace == package]
        whole = "\n".join([whole, *(other.scripts.whole(name) for other in members)])
        available = available.union(*(other.wants for other in members))
    builds = "".join(
        f"(cd {shlex.quote(relative(other.folder, package.folder))} && {other.call('build')}) && "
        for other in _built_first(package, packages, [package])
    )
    if package.tests_a_build_made_apart([other.folder for other in packages]):
        builds += f"{package.call('build')} && "
    ways = node_tests.ways(call, dashes, execute, script, whole, available)
    member.builds = builds
    member.test(*({**way, "run": builds + way["run"]} for way in ways))
    member.no_coverage = node_tests.why_no_coverage(whole)


def _built_in_runner(package: _Package) -> str:
    layout, folder = package.layout, package.folder
    tests = (path for path in layout.files(folder) if is_test(path) and path.endswith(JAVASCRIPT))
    is_bun = package.manager == "bun" or any("bun:test" in layout.text(folder, p) for p in tests)
    return "bun test" if is_bun else "node --test"


def _built_first(
    package: _Package, packages: list[_Package], seen: list[_Package]
) -> list[_Package]:
    """The members that this one imports as build output, which would otherwise be stale."""
    found = []
    for other in _needed(package, packages):
        if other not in seen:
            seen.append(other)
            found += _built_first(other, packages, seen)
            found += [other] if other.is_imported_as_a_build() else []
    return found


def _checks(member: Member, package: _Package) -> None:
    scripts, execute = package.scripts, _EXECUTE[package.manager]
    top = package.workspace
    # What the workspace's own checks run, from its folder, is not run again in each member.
    shared = [name for name in top.scripts.checks() if not top.only_recurses(name)] if top else []
    ran = top.scripts.whole(*shared) if top else ""
    for name in scripts.checks():
        reached = top and name in shared and _reaches_members(top.scripts.whole(name))
        if not package.only_recurses(name) and not reached:
            member.lint(name, package.call(name))
    ran += f"\n{scripts.whole(*scripts.checks())}"

    for command in commands(scripts.whole(*scripts.fixers())):
        tool = command.split()[0]
        if tool in _READ_ONLY and not calls(ran, tool):
            member.lint(tool, f"{execute} {re.sub(*_READ_ONLY[tool], command)}")
            ran += f"\n{tool}"
    for tool, run, adopt, options in _unscripted(package):
        if not calls(ran, tool):
            member.lint(tool.partition("|")[0], f"{execute} {run}", adopt, **options)


def _unscripted(package: _Package) -> Iterator[tuple[str, str, Adopt, dict[str, Any]]]:
    """The tools that the package has settings or a git hook for."""
    layout, folder, manifest = package.layout, package.folder, package.manifest
    has_eslint = "eslint" in package.available or layout.has(folder, "node_modules/.bin/eslint")
    configured = "eslintConfig" in manifest or layout.has(folder, "eslint.config.*", ".eslintrc*")
    if has_eslint and configured:
        yield "eslint|xo|standard|lint", "eslint {changed}", "always", {}
    if "@biomejs/biome" in package.available and layout.has(folder, "biome.json*"):
        yield "biome", "biome check {changed}", "always", {}
    hooks = (
        f"{layout.automation(folder)} {manifest.get('lint-staged')} {manifest.get('nano-staged')}"
    )
    if "prettier" in package.wants and calls(hooks, "prettier"):
        every = {"files": [joined(folder, "**")]}
        yield "prettier", "prettier --check --ignore-unknown {changed}", "always", every
    tested = calls(package.scripts.whole(package.test_script or ""), "tsc|vue-tsc")
    if "typescript" in package.available and layout.has(folder, "tsconfig.json") and not tested:
        yield "tsc|vue-tsc|tsgo|svelte-check", "tsc --noEmit", "if it passes", {}
