"""One guarded transition in process, stored at synchronous=FULL: Modegate and apache-burr.

Usage: python benchmarks/transition.py PEERS. Both go back and forth between two states, behind a
condition that is always true. The folder is no git repository, so there is no fingerprint.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

MOVES = 500
ROUNDS = 5


def median_ms(move: Callable[[], None], between: Callable[[], None] = lambda: None) -> float:
    times = []
    for _ in range(MOVES):
        began = time.perf_counter()
        move()
        times.append((time.perf_counter() - began) * 1000)
        between()
    return statistics.median(times)


def burr(folder: Path) -> float:
    from burr.core import ApplicationBuilder, action, when
    from burr.core.persistence import SQLitePersister

    @action(reads=[], writes=["ok"])
    def work(state):
        return state.update(ok=True)

    persister = SQLitePersister(str(folder / "burr.db"))
    persister.connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
    persister.initialize()
    builder = ApplicationBuilder().with_actions(a=work, b=work).with_entrypoint("a")
    builder = builder.with_transitions(("a", "b", when(ok=True)), ("b", "a", when(ok=True)))
    application = builder.with_state_persister(persister).build()
    result = median_ms(application.step)
    assert persister.connection.execute("SELECT count(*) FROM burr_state").fetchone() == (MOVES,)
    return result


def _define(folder: Path) -> None:
    # A gate kind from another package, found as an installed one would be.
    (folder / "trivial-1.dist-info").mkdir()
    (folder / "trivial-1.dist-info/entry_points.txt").write_text(
        "[modegate.gates]\nyes_gate = yes:Yes"
    )
    (folder / "yes.py").write_text(
        "from orchestrator.gates.protocol import Gate, Result\n"
        "class Yes(Gate):\n"
        "    needs_tree = False\n"
        "    def check(self, context): return Result('passed', 'yes')\n"
    )
    sys.path.append(str(folder))
    (folder / ".modegate/modes").mkdir(parents=True)
    for name in "ab":
        front = json.dumps({"mode": {"name": name, "description": name, "verify": ["yes_gate"]}})
        (folder / f".modegate/modes/{name}.md").write_text(f"---\n{front}\n---\nWork.\n")


def engine(folder: Path) -> float:
    """The transition itself. Only the moves ahead are timed, as the way back runs no gate."""
    from orchestrator.engine.moves.machine import intent_to_set
    from orchestrator.engine.moves.transition import Asker, fire
    from orchestrator.engine.run.engine import Engine
    from orchestrator.engine.run.opening import Opening

    _define(folder)
    with Engine(folder, str(folder / "state")) as core:
        run_id = Opening(core, core.catalog().for_mode("a"), "agent:a", "api", mode="a").open().id

        def go(name: str, gates: int) -> None:
            run = core.ledger.load(run_id)
            outcome = fire(core, run, intent_to_set(run, "agent", name), Asker("agent:a", "api"))
            assert outcome.ok and len(outcome.checks) == gates, outcome

        return median_ms(lambda: go("b", 1), lambda: go("a", 0))


def tool(folder: Path) -> float:
    """The whole `mode(set)` call, which also finds the caller's run and composes guidance."""
    from orchestrator import Orchestrator

    _define(folder)
    with Orchestrator(folder, home=folder / "state") as orchestrator:
        agent = orchestrator.session("agent")

        def go(name: str, gates: int) -> None:
            result = agent.mode("set", name=name)
            assert result.success and len(result.output.get("gates", ())) == gates, result

        go("a", 0)
        return median_ms(lambda: go("b", 1), lambda: go("a", 0))


def main(peers: str) -> None:
    pythons = {"burr": f"{peers}/venv/bin/python", "engine": sys.executable, "tool": sys.executable}
    medians: dict[str, list[float]] = {name: [] for name in pythons}
    for _ in range(ROUNDS):
        for name, python in pythons.items():
            # /var/tmp is on a disk, and outside any repository.
            with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
                medians[name].append(
                    float(subprocess.check_output([python, __file__, name, folder]))
                )
    for name, values in medians.items():
        ratio = statistics.median(a / b for a, b in zip(values, medians["burr"], strict=True))
        print(f"{name}: {statistics.median(values):.2f} ms, {ratio:.2f} x burr")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        print({"burr": burr, "engine": engine, "tool": tool}[sys.argv[1]](Path(sys.argv[2])))
    else:
        main(sys.argv[1])
