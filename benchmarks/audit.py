"""How the audit's pages and commands grow with the store.

    python -m benchmarks.audit [--postgres] [--runs N] [--keep FOLDER] [growth] [diff] [memory]

growth  times each case on N runs of 100 events and on a tenth of that, by turns
diff    times the pages of a run that changed N files
memory  weighs `verify` and `export` on one run of 100 N events, which only streaming can handle
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import psutil

from benchmarks.audit_stores import fill, load, template_in
from orchestrator.audit.authorship import search
from orchestrator.audit.reading import checking
from orchestrator.audit.reading.stores import open_records
from orchestrator.journal.filters import Filter
from tests.support.browser import serving
from tests.support.postgres import Postgres
from tests.support.sealing import Branch

LENGTH = 100
MODEGATE = [sys.executable, "-m", "orchestrator"]
# Each has its query, and whether it finds a run that the store has.
SEARCHES = {
    "the list": ({}, True),
    "a stored run's commit": ({"commit": "HEAD~2"}, True),
    "another run's commit": ({"commit": "HEAD~"}, False),
    "a commit by hand": ({"commit": "HEAD"}, False),
    "a path of 10 runs": ({"path": "src/file0.py"}, True),
    "a path of every run": ({"path": "calc.py"}, True),
    "10 runs of a project": ({"project": "project0", "since": "1050h"}, True),
}


def fetch(access, path="", /, **query):
    address, _, token = access.link.partition("?")
    page = build_opener(ProxyHandler({})).open(f"{address}{path}?{token}&{urlencode(query)}")
    text = page.read().decode()
    assert "fails verification" not in text
    return text


def seconds(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


class Site:
    """One store, with its server and a clone to search from."""

    def __init__(self, stack, place, postgres):
        self.place, self.url = place, None
        if postgres:
            self.url = postgres.url(postgres.new_database())
            load(str(place / "home"), self.url)
        self.where = ["--store", self.url] if self.url else []
        self.enter()
        with open_records(self.url) as records:
            self.run = records.runs(Filter(), 1)[0].id
        self.access = stack.enter_context(serving(self.url))

    def enter(self):
        os.environ["MODEGATE_HOME"] = str(self.place / "home")
        os.chdir(self.place / "shop")

    def page(self, query, finds):
        if query is None:
            assert "Verified." in fetch(self.access, f"runs/{self.run}")
        else:
            assert ('<tr id="row-' in fetch(self.access, **query)) == finds, query

    def first_page(self, query, finds):
        """As a server that has verified nothing yet, and has not read the seals' history."""
        checking._results.clear()
        search._seal_edits.cache_clear()
        self.page(query, finds)

    def command(self, query, finds):
        options = [f"--{name}={value}" for name, value in (query or {}).items()]
        words = ["show", self.run] if query is None else ["runs", *options]
        said = subprocess.check_output([*MODEGATE, *words, *self.where], text=True)
        assert ("finished" in said) == finds, words


def growth(sites):
    """The fastest of several turns, as other work on the machine only ever adds time."""
    for title, ask, turns in (
        ("first page", Site.first_page, 3),
        ("page", Site.page, 7),
        ("command", Site.command, 2),
    ):
        for name, case in {**SEARCHES, "a run": (None, True)}.items():
            times = [[], []]
            for _ in range(turns):
                for site, taken in zip(sites, times, strict=True):
                    site.enter()
                    taken.append(1000 * seconds(partial(ask, site, *case)))
            small, large = map(min, times)
            print(f"  {title:<12}{name:<24}{small:6.0f} ms{large:6.0f} ms{large / small:6.2f} x")


def diff(folder, files):
    os.environ["MODEGATE_HOME"] = f"{folder}/home"
    with Branch(Path(folder, "wide")) as branch, serving() as access:
        run = branch.seal({f"src/{n // 100}/{n}.py": f"number = {n}\n" for n in range(files)})
        os.chdir(branch.root)
        for name, path, page in (
            ("the run", "", 1),
            ("its diff, first page", "/change", 1),
            ("its diff, last page", "/change", -(-files // 100)),
        ):
            ask = partial(fetch, access, f"runs/{run}{path}", page=page)
            text = ask()
            shown = text.count('id="file-')
            print(
                f"  {name:<24}{1000 * seconds(ask):6.0f} ms{len(text) / 1e3:6.0f} kB, {shown} diffs"
            )


def weigh(name, *arguments):
    """Peak memory is sampled, as the kernel's own figure would count this process's at the fork."""
    began, peak = time.perf_counter(), 0
    with subprocess.Popen([*MODEGATE, *arguments], stdout=subprocess.DEVNULL) as child:
        process = psutil.Process(child.pid)
        while child.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    assert child.returncode == 0, name
    print(f"  {name:<24}{peak / 1e6:6.0f} MB peak, {time.perf_counter() - began:.1f} s")


def memory(site, file):
    weigh("verify", "verify", site.run, *site.where)
    weigh("export", "export", site.run, "--output", file, *site.where)
    weigh("verify --file", "verify", "--file", file)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=["growth", "diff", "memory"])
    parser.add_argument("--postgres", action="store_true", help="also on a team's store")
    parser.add_argument("--runs", type=int, default=10_000, metavar="N")
    parser.add_argument("--keep", type=Path, help="build the journals here, or use those there")
    given = parser.parse_args()
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parents[1])
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        folder = given.keep.resolve() if given.keep else Path(scratch)
        stores = {"SQLite": None}
        if given.postgres:
            stores["PostgreSQL"] = stack.enter_context(Postgres())

        def journal(number, length):
            place = folder / f"{number}x{length}"
            if not place.exists():
                fill(place, template_in(place), number, length)
            return place

        if "growth" in given.parts:
            places = [journal(number, LENGTH) for number in (given.runs // 10, given.runs)]
            for name, postgres in stores.items():
                print(f"{name}: {given.runs // 10:,} runs, then {given.runs:,}", flush=True)
                growth([Site(stack, place, postgres) for place in places])
        if "diff" in given.parts:
            print(f"A change of {given.runs:,} files")
            diff(scratch, given.runs)
        if "memory" in given.parts:
            for name, postgres in stores.items():
                print(f"{name}: one run of {given.runs * LENGTH:,} events")
                site = Site(stack, journal(1, given.runs * LENGTH), postgres)
                memory(site, f"{scratch}/run.jsonl")


if __name__ == "__main__":
    main()
