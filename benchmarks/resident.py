"""What a guard adds to each tool call, as the real host sees it.

    python -m benchmarks.resident [--host HOST] [--peer COMMAND]

A scripted model runs `pwd` again and again. One sample is the time from the model's reply to the
host's next request. Each set-up's median is compared with that of a repository with no hook.
`--peer` is another product's PreToolUse hook, such as cc-safety-net's.
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.hosts.script import shell
from tests.support.hosts.world import World

HOOK_FILES = {"claude-code": ".claude/settings.local.json", "codex": ".codex/hooks.json"}
WARM_UP = 3


def prepare(world: World, host: str, repo: Path, peer: str | None) -> None:
    subprocess.run(["git", "init", "--quiet", repo], check=True)
    if repo.name in ("hook", "resident"):
        world.install(host, repo, *(["--resident"] if repo.name == "resident" else []))
        world.modegate("mode", "plan", cwd=repo)
        return
    if repo.name == "peer":
        path, handler = repo / HOOK_FILES[host], {"type": "command", "command": peer}
        path.parent.mkdir()
        path.write_text(json.dumps({"hooks": {"PreToolUse": [{"hooks": [handler]}]}}))
    world.use(host).trust(repo)


def measure(world: World, host: str, repo: Path, calls: int) -> list[float]:
    samples = []

    def script(heard):
        for _ in range(WARM_UP + calls):
            began = time.perf_counter()
            heard = yield shell("pwd")
            samples.append((time.perf_counter() - began) * 1000)
            assert str(repo) in heard.result, heard.result

    world.play(host, script, cwd=repo)
    return samples[WARM_UP:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--host", choices=HOOK_FILES, action="append")
    parser.add_argument("--peer", metavar="COMMAND")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--calls", type=int, default=30)
    options = parser.parse_args()
    names = ["none", "hook", "resident", *(["peer"] if options.peer else [])]
    print("| host | guard | median ms | added ms |\n|---|---|---|---|")
    for host in options.host or HOOK_FILES:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary).resolve()
            world, samples = World(folder / "world"), {name: [] for name in names}
            for name in names:
                prepare(world, host, folder / name, options.peer)
            for _ in range(options.rounds):
                for name in random.sample(names, len(names)):
                    samples[name] += measure(world, host, folder / name, options.calls)
            for name in ("hook", "resident"):
                recorded = world.modegate("export", cwd=folder / name).stdout.count(
                    '"call.allowed"'
                )
                assert recorded == options.rounds * (WARM_UP + options.calls), (name, recorded)
        medians = {name: statistics.median(samples[name]) for name in names}
        for name, median in medians.items():
            print(f"| {host} | {name} | {median:.1f} | {median - medians['none']:.1f} |")


if __name__ == "__main__":
    main()
