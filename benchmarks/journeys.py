"""Takes generated journeys through real repositories, and checks G10 and G11 on each.

    python -m benchmarks.journeys --minutes 60 --jobs 2
    python -m benchmarks.journeys --minutes 60 --team
    python -m benchmarks.journeys --minutes 60 --parallel
    python -m benchmarks.journeys --seed 17 --shrink
    python -m benchmarks.journeys --minutes 5 --fault NAME

It goes on after a failure, and exits with 1 if there was one. The model is in tests/journeys/model.
"""

import argparse
import contextlib
import itertools
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor

from tests.journeys.model import parallel
from tests.journeys.model.actions import ACTIONS
from tests.journeys.model.faults import FAULTS
from tests.journeys.model.journey import generate, generate_in_a_team, shrink, take


def with_fault(name):
    return FAULTS[name]() if name else contextlib.nullcontext()


def work(make, take, first, stride, seconds, fault):
    outcomes, deadline = {}, time.monotonic() + seconds
    with with_fault(fault):
        for seed in itertools.count(first, stride):
            if time.monotonic() > deadline:
                break
            outcomes[seed] = outcome = take(make(seed))
            outcome.transcript.clear()
            if outcome.cause:
                print(f"seed {seed}: {outcome.cause}", file=sys.stderr, flush=True)
    return outcomes


def report(outcomes, actions):
    sealers = Counter(outcome.sealed_by for outcome in outcomes.values() if outcome.sealed_by)
    ran = Counter(name for outcome in outcomes.values() for name in outcome.ran)
    failures = defaultdict(list)
    for seed, outcome in sorted(outcomes.items()):
        if outcome.cause:
            failures[outcome.cause].append(seed)
    print(f"{len(outcomes)} journeys, with seeds from {min(outcomes)} to {max(outcomes)}")
    print(f"{sealers.total()} reached a seal that verified and was true")
    for sealer, count in sealers.most_common():
        print(f"{count:7}  by {sealer}")
    for how, count in Counter(o.landed for o in outcomes.values() if o.landed).most_common():
        print(f"{count:7}  {how}")
    print(f"{ran.total()} actions")
    for name in sorted(actions, key=lambda name: -ran[name]):
        print(f"{ran[name]:7}  {name}")
    print(f"{sum(map(len, failures.values()))} failed")
    for cause, seeds in sorted(failures.items(), key=lambda item: -len(item[1])):
        print(f"{len(seeds):7}  {cause}\n         seeds {' '.join(map(str, seeds[:20]))}")
    return bool(failures)


def replay(make, take, seed, shorten, fault):
    with with_fault(fault):
        outcome = take(journey := make(seed))
        if shorten and outcome.cause:
            outcome = take(shrink(journey, outcome.cause))
    print("\n".join(outcome.transcript))
    return bool(outcome.cause)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seed", type=int, help="replay one journey, and print its transcript")
    parser.add_argument("--shrink", action="store_true", help="with --seed: drop needless actions")
    parser.add_argument("--fault", choices=sorted(FAULTS), help="put an old fault back first")
    parser.add_argument("--team", action="store_true", help="with a remote and a teammate")
    parser.add_argument("--parallel", action="store_true", help="the driver builds units at once")
    options = parser.parse_args()
    if options.parallel and (options.team or options.shrink):
        parser.error("--parallel goes with neither --team nor --shrink")
    model = generate_in_a_team if options.team else generate, take
    if options.parallel:
        model = parallel.generate, parallel.take
    if options.seed is not None:
        return replay(*model, options.seed, options.shrink, options.fault)
    with ProcessPoolExecutor(options.jobs) as pool:
        shares = [
            pool.submit(work, *model, first, options.jobs, options.minutes * 60, options.fault)
            for first in range(options.first_seed, options.first_seed + options.jobs)
        ]
    outcomes = {seed: outcome for share in shares for seed, outcome in share.result().items()}
    return report(outcomes, dict.fromkeys(parallel.HOWS) if options.parallel else ACTIONS)


if __name__ == "__main__":
    sys.exit(main())
