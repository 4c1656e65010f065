"""The ways to get a report out of a package's test script, which always runs whole."""

import re
from collections.abc import Collection

from orchestrator.gates.detect.found import Entry, by_exit_code
from orchestrator.gates.detect.scripts import calls, commands

_RUNNERS = "vitest|jest|_?mocha|react-scripts test|bun test|--test"
_PRELOAD = {"NODE_OPTIONS": '--require "{preload}"', "MODEGATE_REPORT": "{report}"}
# A task that is replayed from a cache writes no report, and Turborepo hides unknown variables.
_ORCHESTRATED = {
    "turbo": {"TURBO_FORCE": "true", "TURBO_ENV_MODE": "loose"},
    "nx|lerna": {"NX_SKIP_NX_CACHE": "true"},
}
_JEST = "--ci --watchAll=false --json --outputFile={report}"
_REPORT = {
    "vitest": "--run --reporter=default --reporter=junit --outputFile.junit={report}",
    "jest": _JEST,
    "react-scripts test": _JEST,
    "mocha": "--no-bail --reporter=json --reporter-option=output={report}",
    "bun test": "--reporter=junit --reporter-outfile={report}",
}
_JEST_COVERAGE = "--coverage --coverageReporters=lcovonly --coverageDirectory={coverage}"
_VITEST_COVERAGE = (
    "--coverage.enabled --coverage.reporter=lcovonly --coverage.reportOnFailure "
    "--coverage.reportsDirectory={coverage}"
)
_BUN_COVERAGE = "--coverage --coverage-reporter=lcov --coverage-dir={coverage}"
_WRAPPERS = {
    "c8": "c8 --check-coverage=false --reporter=lcovonly --reports-dir={coverage}",
    "nyc": "nyc --check-coverage=false --reporter=lcovonly --report-dir={coverage} "
    "--temp-dir={coverage}/raw",
}
# A script with one of these is left to the preload, which can take the script's own flag out.
_CLASHES = re.compile(r"--(?:outputFile|coverage[.A-Z]|watch\b|bail|reporter-option)")


def ways(
    call: str, dashes: str, execute: str, script: str, whole: str, packages: Collection[str]
) -> list[Entry]:
    """`script` is the text of what `call` runs, and `whole` also has the scripts that it calls.

    Flags are appended if the script ends with its only runner. Otherwise reports/preload.cjs gives
    them to each runner that starts.
    """
    running = [command for command in commands(whole) if calls(command, _RUNNERS)]
    ends_with_it = running == commands(script)[-1:] and not _CLASHES.search(script)
    runner = next((name for name in _REPORT if ends_with_it and calls(running[0], name)), None)
    env = dict(_PRELOAD)
    for program, variables in _ORCHESTRATED.items():
        env |= variables if calls(whole, program) else {}
    last = "".join(commands(script)[-1:])
    # Otherwise one member's old failure keeps the others from being tested.
    is_turbo = calls(last, "turbo") and not re.search(r"--continue| -- ", last)
    preloaded: Entry = {"run": f"{call}{dashes} --continue" if is_turbo else call, "env": env}
    plain = {"run": f"{call}{dashes} {_REPORT[runner]}"} if runner else preloaded

    wrapper = next((flags for name, flags in _WRAPPERS.items() if name in packages), None)
    covered: list[Entry] = []
    if calls(whole, "vitest") and not any(p.startswith("@vitest/coverage-") for p in packages):
        pass  # Vitest would stop and offer to install it
    elif runner == "vitest" and not calls(whole, "--coverage"):
        covered = [{"run": f"{plain['run']} {_VITEST_COVERAGE}"}]
    elif runner in ("jest", "react-scripts test") and not calls(whole, "--coverage"):
        covered = [{"run": f"{plain['run']} {_JEST_COVERAGE} '--coverageThreshold={{}}'"}]
    elif runner == "bun test":
        covered = [{"run": f"{plain['run']} {_BUN_COVERAGE}"}]
    elif calls(whole, "_?mocha") and not calls(whole, "c8|nyc"):
        covered = [{**plain, "run": f"{execute} {wrapper} {plain['run']}"}] if wrapper else []
    else:
        covered = [{**preloaded, "env": {**env, "MODEGATE_COVERAGE": "{coverage}"}}]
    return [*covered, plain, by_exit_code(call)]


def why_no_coverage(whole: str) -> str:
    if calls(whole, "vitest"):
        return "the project has no @vitest/coverage-v8"
    if calls(whole, "_?mocha") and not calls(whole, "c8|nyc"):
        return "the project has no c8 or nyc"
    return ""
