"""The files outside the tree, and keeping them from a gate's commands (G10). See docs/git.md.

A command that cannot see them fails here as it would in a fresh clone.
"""

import json
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import asdict, dataclass, field
from functools import cached_property

from orchestrator.worktree import excludes, mentions, unlisted
from orchestrator.worktree.git import Entries, Git, records, terminated
from orchestrator.worktree.leftovers import is_built, is_cache, is_prose, is_report, is_source
from orchestrator.worktree.orphans import orphans
from orchestrator.worktree.swaps import FILES
from orchestrator.worktree.tree import Worktree
from orchestrator.worktree.unlisted import Stamps, folders_of


@dataclass
class _Seen:
    """What gates' commands have done so far in the run."""

    outputs: Stamps = field(default_factory=dict)  # each outside file, as they last left it
    proven_on: dict[str, str] = field(default_factory=dict)  # output -> the tree that gave it
    rewritten: list[str] = field(default_factory=list)  # files of the tree that they always write
    left_as: Entries = field(default_factory=dict)  # files of the change that they wrote once


@dataclass
class Trial:
    """What happened to the files while some commands ran. It is complete once they have ended."""

    aside: list[str] = field(default_factory=list)
    outputs: Stamps = field(default_factory=dict)  # the outside files that were written
    unexpected: list[str] = field(default_factory=list)  # those of them that are new to the run
    leftovers: list[str] = field(default_factory=list)
    edits: list[str] = field(default_factory=list)  # the files that now differ from the tree
    created: list[str] = field(default_factory=list)  # those of them that it lacks
    suspects: list[str] = field(default_factory=list)  # those that the commands may always write
    kept: dict[str, str] = field(default_factory=dict)  # path -> where another version of it is


class Outside:
    """`spared` says which files must stay in place, and `written` what an agent just wrote."""

    def __init__(
        self,
        worktree: Worktree,
        base_tree: str,
        tree: str,
        spared: Callable[[str], bool],
        written: Callable[[], Collection[str]],
    ) -> None:
        self._worktree, self._base_tree, self._tree = worktree, base_tree, tree
        self._spared, self._written = spared, written
        self._git, self._file = Git(worktree.root), worktree.scratch / "outside.json"

    def files(self) -> Stamps:
        """The leftovers, and the ignored files that the run wrote or has begun to rely on."""
        worktree, root = self._worktree, os.path.realpath(self._worktree.root)
        leftovers = worktree.untracked_leftovers()
        found = unlisted.changed(worktree.root, self._entries.keys() - leftovers, worktree.found)
        others = (leftovers | self._newly_named | self.orphans) - found.keys()
        for path, stamp in unlisted.stamps(worktree.root, others).items():
            if os.path.isfile(file := f"{root}/{path}") and os.path.realpath(file) == file:
                found[path] = stamp
        return found

    def was_there(self, path: str) -> bool:
        """Whether the run found a file at this path, so that it is a person's own."""
        return path in self._worktree.found.files or path in self._base_entries

    def is_output(self, path: str) -> bool:
        """Whether a file is still as a gate's command left it."""
        stamp = unlisted.stamps(self._worktree.root, [path]).get(path)
        return stamp is not None and self._load().outputs.get(path) == stamp

    def hidden(self, paths: Collection[str]) -> dict[str, str]:
        """Those of these files that git keeps out of the tree, each with its rule's place."""
        inside = self._entries.keys() - self._worktree.untracked_leftovers()
        files = [p for p in paths if p not in inside and (self._worktree.root / p).is_file()]
        git, rules = Git(self._git.root, env={"GIT_LITERAL_PATHSPECS": "0"}), {}
        for path in sorted(files):
            flags, asked = ("-v", "-z", "--no-index", "--stdin"), terminated([f"./{path}"])
            # Git gives 128 for a path behind a link, which is not the file's own.
            row = records(git("check-ignore", *flags, stdin=asked, ok=(0, 1, 128)))
            if row and not row[2].startswith("!"):
                rules[path] = f"{row[0]}:{row[1]} ({row[2]})"
        return rules

    def exclude(self) -> None:
        """Keeps `git add -A` from taking caches and leftovers."""
        if os.access(self._git.own_folder(), os.W_OK):
            leftovers = self._worktree.untracked_leftovers()
            in_tree = (self._entries.keys() - leftovers) | self._worktree.planned
            excludes.update(self._git, leftovers, in_tree)

    @contextmanager
    def isolating(self, suspects: Collection[str] = ()) -> Iterator[Trial]:
        """Sets outside files aside, and gives commands a copy of each file that they rewrite.

        If they write the copy of one of the `suspects`, it was they who wrote the file, and not a
        person. It then gets the tree's content back.
        """
        worktree, swaps, trial = self._worktree, self._worktree.swaps, Trial()
        with swaps.steady(FILES), ExitStack() as stack:
            seen, before = self._load(), self.files()
            # What passing gates made of this very tree is there in a fresh clone's checks too.
            proven = {p for p, tree in seen.proven_on.items() if tree == self._tree}
            visible = {
                path: stamp
                for path, stamp in before.items()
                if (path in proven and seen.outputs[path] == stamp) or self._spared(path)
            }
            trial.aside, kept = sorted(before.keys() - visible.keys()), dict[str, str]()
            if trial.aside:
                expected = seen.outputs.keys() & trial.aside
                stale = [p for p in trial.aside if self._is_replaceable(p, before[p], seen)]
                aside = swaps.swapped(
                    trial.aside, {}, in_tree=False, expected=expected, replaceable=stale
                )
                kept = stack.enter_context(aside)
            copies = worktree.stand_ins(self._entries, {*seen.rewritten, *suspects})
            copying = swaps.swapped(copies, copies, in_tree=True, expected=seen.rewritten)
            with copying if copies else nullcontext(dict[str, str]()) as touched:
                yield trial
            self._restore([path for path in suspects if path in touched], trial, seen)
            self._sort_changes(trial, seen)
            trial.outputs = {
                path: stamp
                for path, stamp in self.files().items()
                if visible.get(path) != stamp and not self._spared(path)
                if path not in suspects and path not in trial.edits
            }
        trial.kept |= {path: place for path, place in kept.items() if path not in seen.outputs}
        known = folders_of(seen.outputs) - folders_of(self._entries)
        new = trial.outputs.keys() - seen.outputs.keys()
        trial.unexpected = sorted(path for path in new if known.isdisjoint(folders_of([path])))
        self._save(seen)
        self.exclude()

    def remember(self, trial: Trial, *, passed: bool) -> None:
        """Takes a trial's outputs for the commands' own."""
        seen = self._load()
        seen.outputs |= trial.outputs
        seen.proven_on |= dict.fromkeys(trial.outputs, self._tree if passed else "")
        self._save(seen)

    def _is_replaceable(self, path: str, stamp: list[int], seen: _Seen) -> bool:
        """Whether nothing is lost if a command writes the file anew."""
        generated = seen.outputs.get(path) == stamp or is_report(path) or is_built(path)
        return is_cache(path) or (generated and not self.was_there(path))

    def _restore(self, paths: list[str], trial: Trial, seen: _Seen) -> None:
        worktree = self._worktree
        untracked = paths and set(paths) - worktree.listing().tracked().keys() - worktree.planned
        for path, write in worktree.stand_ins(self._entries, paths).items():
            trial.kept[path] = worktree.swaps.replace(path, write) or ""
            if path in untracked and self._is_as_found(path):
                worktree.leave_out({path: self._entries[path]})
                trial.leftovers.append(path)
                seen.outputs[path] = []
            else:
                seen.rewritten.append(path)

    def _sort_changes(self, trial: Trial, seen: _Seen) -> None:
        """Each file that differs from the tree is a leftover or an edit."""
        worktree = self._worktree
        if not (changes := list(worktree.compare(self._tree, worktree.fingerprint()))):
            return
        listing, written, leftovers = worktree.listing(), self._written(), {}
        tracked = listing.tracked()
        work = folders_of([*tracked, *worktree.changes(self._base_tree, self._tree)])
        for path, old, new in changes:
            # A new .gitignore is an edit, unless it hides itself and so is not obeyed.
            rules = path.endswith(".gitignore") and path not in listing.hidden_ignores
            free = not (rules or path in written or path in tracked or path in worktree.planned)
            as_found = self._is_as_found(path)
            generated = is_built(path, work) or (is_report(path) if old else not is_source(path))
            if free and as_found and generated:
                leftovers[path] = old
                continue
            trial.edits.append(path)
            is_data = not (rules or path in written or is_source(path) or is_prose(path))
            if not old:
                trial.created.append(path)
            elif is_data and (as_found or seen.left_as.get(path) == old):
                trial.suspects.append(path)
            seen.left_as[path] = new
        worktree.leave_out(leftovers)
        trial.leftovers += leftovers

    def _is_as_found(self, path: str) -> bool:
        return self._entries.get(path) == self._base_entries.get(path)

    @cached_property
    def _newly_named(self) -> set[str]:
        """Ignored files from before the run, which the change may need as the base did not."""
        ignored = self._worktree.found.files.keys() - self._entries.keys()
        paths = [path for path in ignored if not (is_cache(path) or self._spared(path))]
        return mentions.newly_named(self._worktree, self._base_tree, self._tree, paths)

    @cached_property
    def orphans(self) -> set[str]:
        """Build output from before the run, whose source the change has deleted."""
        root, old_folders = self._worktree.root, self._worktree.found.environments
        return orphans(root, old_folders, self._base_entries, self._entries)

    @cached_property
    def _entries(self) -> Entries:
        return self._worktree.entries(self._tree)

    @cached_property
    def _base_entries(self) -> Entries:
        return self._worktree.entries(self._base_tree)

    def _load(self) -> _Seen:
        return _Seen(**json.loads(self._file.read_bytes())) if self._file.exists() else _Seen()

    def _save(self, seen: _Seen) -> None:
        draft = self._file.with_suffix(f".{os.getpid()}.{id(self)}")
        draft.write_text(json.dumps(asdict(seen)))
        draft.replace(self._file)
