"""This checkout's hook beside another checkout's, such as the last release's.

Usage: python -m benchmarks.hook_beside CHECKOUT [ROUNDS]. The cases are those of `hook`.
"""

import random
import statistics
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.hook import HOOK, cases


def main(checkout: str, rounds: str = "100") -> None:
    other = [*HOOK[:2], str(Path(checkout, "orchestrator/hosts/launch.py").resolve()), *HOOK[3:]]
    with tempfile.TemporaryDirectory(dir=Path(__file__).parents[1] / ".tools") as folder:
        ours = [case for case in cases(Path(folder).resolve(), Path()) if case.command == HOOK]
        pairs = [(case, replace(case, command=other, times=[])) for case in ours]
        measured, rng = [case for pair in pairs for case in pair], random.Random(1)
        for case in measured:
            case.run()
        for _ in range(int(rounds)):
            for case in rng.sample(measured, len(measured)):
                case.times.append(case.run()[0])
    print(f"{'':28}{'here ms':>9}{'there ms':>9}{'ratio':>7}")
    for here, there in pairs:
        ratio = statistics.median(a / b for a, b in zip(here.times, there.times, strict=True))
        medians = "".join(f"{statistics.median(case.times):9.1f}" for case in (here, there))
        print(f"{here.name:28}{medians}{ratio:7.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
