"""The runs that workers share, as one checkout sees them on its remote."""

import fcntl
import secrets
import shutil
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from orchestrator.audit.seals.base_rules import target_of
from orchestrator.engine.moves.change import worktree_of
from orchestrator.engine.run.closing import tidy
from orchestrator.engine.run.engine import Engine
from orchestrator.errors import BadInput, Refused
from orchestrator.journal import signing
from orchestrator.journal.home import STEP_HOMES, WORKTREES_SUFFIX
from orchestrator.packs import packing
from orchestrator.packs.file import MAX_BYTES, Pack, Stop, opened, trusted
from orchestrator.packs.unpacking import unpack
from orchestrator.worktree import address
from orchestrator.worktree.git import Git
from orchestrator.worktree.roots import in_git
from orchestrator.worktree.travel import clones
from orchestrator.worktree.travel.run_refs import RunRefs

_KEPT_FOR = 120  # seconds that a notifier may still need a step's folders


@dataclass(frozen=True)
class Stored:
    pack: Pack
    tip: str  # the commit that holds it


class RunStore:
    """It trusts this machine's key, the `keys` given, and the signers of the target branch."""

    def __init__(self, checkout: Path, home: str, keys: list[Path] | None) -> None:
        if not in_git(checkout):
            raise BadInput(f"{checkout} is not a git repository. Run this in the project's clone.")
        self.checkout, self.home, self.refs = checkout, home, RunRefs(checkout)
        signing.public_key(home)  # made now if need be, so that it is among the trusted
        self.keys, git = trusted(home, keys), Git(checkout)
        with suppress(BadInput):  # the clone has no target branch
            self.keys.add_signers(git, git.entries(target_of(git)))

    @property
    def default_queue(self) -> str:
        return f"modegate:{address.of_remote(Git(self.checkout))}"

    @contextmanager
    def opened(self, prefix: str) -> Iterator[Stored]:
        if len(tips := self.refs.tips(prefix)) != 1:
            found = f"several runs: {', '.join(tips)}" if tips else "no run"
            raise BadInput(
                f"For '{prefix}', the project's remote has {found}. Give the id that "
                "`modegate run --temporal` printed, in a clone of that project."
            )
        [(run, tip)] = tips.items()
        with TemporaryDirectory(prefix="modegate-") as folder:
            self.refs.read(run, tip, file := Path(folder, f"{run}.pack"), MAX_BYTES)
            with opened(file, self.keys) as pack:
                if pack.manifest.run != run:
                    raise BadInput(f"The remote has another run's pack as run {run}.")
                yield Stored(pack, tip)

    def save(
        self,
        engine: Engine,
        run_id: str,
        options: dict[str, Any],
        after: str | None,
        stop: Stop | None = None,
        lent: tuple[Path, ...] = (),
        *,
        shared: Collection[str] | None = None,
    ) -> str:
        """Raises `Overtaken` unless the remote is still at `after`. Returns the new commit.

        From a person's clone, give the trees that are `shared` already. No other may hold a secret.
        """
        run = engine.ledger.load(run_id)
        with TemporaryDirectory(prefix="modegate-") as folder:
            file, worktree = Path(folder, "run.pack"), worktree_of(engine, run)
            manifest = packing.write(engine, run, worktree, file, options, stop, lent)
            if shared is not None and (told := packing.warnings(engine, run, manifest, shared)):
                raise Refused(
                    f"{told[0]} It was not pushed to the remote. Move them away or have git ignore "
                    "them, and try again. A run that began with them, or whose gates have seen "
                    "them, must be finished here."
                )
            return self.refs.save(Path(run.root), run.id, file, manifest.git.base, after)

    @contextmanager
    def visiting(
        self, stored: Stored, actor: str, channel: str, prepare: Callable[[Path], None]
    ) -> Iterator["Visit"]:
        """The run in a clone and a journal of its own, of which only what is saved lasts."""
        pack = stored.pack
        # Units' worktrees go beside the clone, under names that a lost attempt has used too.
        folder = self._clones / f"step-{pack.run.id}-{secrets.token_hex(4)}"
        root = folder / self.checkout.name
        lingers = bool(pack.run.snapshot["config"].get("notify"))
        with self.passing_home(folder, lingers=lingers) as home:
            cargo = pack.manifest.git
            clones.make(self.checkout, root, cargo.base, submodules=bool(cargo.nested))
            with Engine(root, home) as engine:
                unpack(engine, pack, actor, channel, prepare=lambda: prepare(root))
                yield Visit(self, engine, stored)

    @contextmanager
    def passing_home(self, clone: Path | None = None, *, lingers: bool = False) -> Iterator[str]:
        """A state folder that goes at the end of the block, as `clone` does."""
        self._sweep()
        home = Path(self.home, STEP_HOMES, secrets.token_hex(6))
        home.mkdir(parents=True)
        with open(home / "held", "w", errors="surrogateescape") as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            print(clone or "", end="", file=held, flush=True)
            try:
                yield str(home)
            finally:
                _remove(home) if not lingers else (home / "held").touch()

    def leave(self) -> None:
        """Not after each step, as another thread may be about to make its clone there."""
        with suppress(OSError):
            self._clones.rmdir()

    @property
    def _clones(self) -> Path:
        """Where `--worktree` works too, so a host that trusts by path is told once."""
        return self.checkout.with_name(self.checkout.name + WORKTREES_SUFFIX)

    def _sweep(self) -> None:
        """Removes what killed workers left, and what was kept for a notifier."""
        for file in Path(self.home, STEP_HOMES).glob("*/held"):
            with suppress(OSError), open(file) as held:
                if file.stat().st_mtime < time.time() - _KEPT_FOR:
                    fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _remove(file.parent)


class Visit:
    def __init__(self, store: RunStore, engine: Engine, stored: Stored) -> None:
        self.engine, self.run = engine, stored.pack.run.id
        self._store, self._pack, self._tip = store, stored.pack, stored.tip

    def save(self, stop: Stop | None = None) -> None:
        # A run loses its trees as it closes, and the clone that began it will ask for the first.
        lent, options = (self._pack.folder / "objects",), self._pack.manifest.options
        self._tip = self._store.save(self.engine, self.run, options, self._tip, stop, lent)


def _remove(home: Path) -> None:
    for scratch in home.glob("scratch/*"):
        tidy(str(home), scratch.name)
    if clone := (home / "held").read_text(errors="surrogateescape"):
        shutil.rmtree(clone, ignore_errors=True)
    shutil.rmtree(home, ignore_errors=True)
