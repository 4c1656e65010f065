"""Keeps a run's base in step with git, before its files are judged. See docs/git.md."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from orchestrator.engine.moves import git_advice
from orchestrator.engine.moves.change import worktree_of
from orchestrator.engine.moves.outcome import Outcome, run_changed, waiting_text
from orchestrator.engine.run.base import ABOUT_COMMITS
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.state import Run
from orchestrator.errors import CannotCheck, ModegateError
from orchestrator.journal import events
from orchestrator.journal.masking import mask
from orchestrator.journal.shapes import MadeCommits
from orchestrator.journal.typed import TypedEvent
from orchestrator.worktree import branches, committed, patches, reflog
from orchestrator.worktree.carrying import Carrier
from orchestrator.worktree.git import Git, differing
from orchestrator.worktree.upstream import NewCommits, Stretch

_RULE_FOLDERS = (".modegate/", ".amplifier/")


@dataclass
class _Sorted:
    """Whose the new commits are. Those in neither set are part of the change."""

    theirs: set[str] = field(default_factory=set)
    doubtful: set[str] = field(default_factory=set)
    why: list[str] = field(default_factory=list)  # the remotes that could not be asked


def follow_base(engine: Engine, run: Run, actor: str) -> tuple[Run, Outcome]:
    """The run with its base up to date. The outcome is a refusal if no gate can judge it now."""
    # What follows a seal may commit and push, and can change nothing that was sealed.
    if not run.base_tree or run.outcome or run.flow.sealed_tree:
        return run, Outcome(None)
    run.require_not_paused()
    try:
        return _Follower(engine, run, actor).follow()
    except CannotCheck as error:
        return run, Outcome("verification_failed", mask(str(error)))


def made_commits(git: Git, run: Run, been_on: Sequence[str | None] = ()) -> MadeCommits:
    """In this clone, and in those that the run was in before."""
    base, before = run.base, run.base.made_before
    here = reflog.made_since(git, base.marks, been_on or base.branches, base.upstream["target"])
    return MadeCommits(
        own=sorted({*before["own"], *here.on_the_branch}),
        elsewhere=sorted({*before["elsewhere"], *here.elsewhere}),
        complete=before["complete"] and here.complete,
    )


class _Follower:
    def __init__(self, engine: Engine, run: Run, actor: str) -> None:
        self._engine, self._run, self._actor = engine, run, actor
        self._worktree = worktree_of(engine, run)
        self._git, self._base = self._worktree.history, run.base
        self._branches = list(run.base.branches)
        self._notes: list[str] = []

    def follow(self) -> tuple[Run, Outcome]:
        refusal = self._half_done() or self._follow_branch()
        if not refusal:
            self._carrier = Carrier(self._worktree, self._worktree.fingerprint())
            refusal = self._follow_line_endings() or self._follow_commits()
        if not refusal and (differing_rules := self._rules_that_upstream_changed()):
            self._notes.append(git_advice.rules_changed(self._run, differing_rules))
        return self._run, replace(refusal or Outcome(None), notes=self._notes)

    def _rules_that_upstream_changed(self) -> list[str]:
        """A run keeps the rules that it began with, and `verify --range` goes by the target's."""
        run, base = self._run, self._run.base
        if not (base.tips and run.workflow and (pinned := run.snapshot.get("file_digests"))):
            return []
        theirs = self._worktree.changes(base.first["tree"], base.tree)
        if run.observed or not any(path.startswith(_RULE_FOLDERS) for path in theirs):
            return []
        try:
            present = self._engine.catalog(Path(run.root)).for_workflow(run.workflow["name"])
        except ModegateError:
            return []  # `check` and the next `start` report it
        return differing(dict(pinned), dict(present["file_digests"]))

    def _half_done(self) -> Outcome | None:
        found = branches.half_done(self._git)
        return found and Outcome("verification_failed", git_advice.half_done(self._run, found))

    def _follow_branch(self) -> Outcome | None:
        """The run goes with the worktree to another branch, if all its work has come along."""
        run, old = self._run, self._base.branch
        if not run.started.upstream or (new := branches.current(self._git)) == old:
            return None
        if run.workflow and old and self._is_left_behind(old):
            return Outcome("verification_failed", git_advice.other_branch(run, new))
        self._branches.append(new)
        if run.workflow:
            self._notes.append(git_advice.branch_followed(old, new))
        # Until an agent has written, the new branch may yet turn out to be for other work.
        return self._record(events.BranchSwitched(branch=new)) if run.authors else None

    def _is_left_behind(self, branch: str) -> bool:
        git, earlier = self._git, self._base.upstream.get("stashes", ())
        tip, head = git.commit(branches.HEADS + branch), git.commit()
        if tip and not (head and branches.contains(git, head, tip)):
            return True
        return any(id_ not in earlier for id_ in branches.stashes(git, branch))

    def _follow_line_endings(self) -> Outcome | None:
        convert = self._carrier.with_present_endings
        reviewed = {each.tree for each in self._base.submissions.values()}
        entered = self._run.visits[self._run.place].tree or self._base.tree
        if all(convert(tree) == tree for tree in {self._base.tree, entered, *reviewed}):
            return None
        trees = self._remembered()
        carried = {tree: new for tree in trees if (new := convert(tree)) != tree}
        return self._record(events.LineEndingsChanged(carried=carried), trees)

    def _follow_commits(self) -> Outcome | None:
        base, head = self._base, self._git.commit()
        if head is None or (head == self._run.started.commit and not base.tips):
            return None
        new = NewCommits(self._git, base.first["commit"], head)
        found = self._sort(new)
        if found.doubtful and self._run.workflow:
            return self._ask(new, found)
        return None if new.tips(found.theirs) == list(base.tips) else self._move(new, found.theirs)

    def _sort(self, new: NewCommits) -> _Sorted:
        base, started = self._base, self._run.started
        made = made_commits(self._git, self._run, self._branches)
        own, elsewhere = set(made["own"]), set(made["elsewhere"])
        if started.base and started.commit:  # the commits that the run was started to judge
            own |= self._git.reachable([started.commit], [base.first["commit"] or started.commit])
        if not (others := new.all.keys() - new.copies_of(own)):
            return _Sorted()
        trusted = (new.below(base.trusted) - elsewhere) | new.below(base.vouched)
        found = _Sorted(others & trusted)
        foreign = new.from_elsewhere(self._branches[-1]) - new.below(base.disowned)
        unknown = (others - found.theirs) & foreign
        if made["complete"] and (provable := unknown - elsewhere):
            self._engine.progress("asking the remote which commits it has")
            on_remotes, found.why = new.on_remotes(provable, dict(base.remotes))
            found.theirs |= on_remotes
        found.doubtful = unknown - found.theirs
        return found

    def _ask(self, new: NewCommits, found: _Sorted) -> Outcome:
        run, worktree = self._run, self._worktree
        commits = [commit for commit in new.all.values() if commit.id in found.doubtful]
        paths = {
            path
            for start, end, _ in new.stretches(found.doubtful, ())
            for path in differing(*map(worktree.history.entries, (start, end)))
        }
        title, lines = git_advice.question(commits, sorted(paths), found.why)
        request = events.ApprovalRequested(
            kind="move",
            step=run.place,
            gate=None,
            subject=ABOUT_COMMITS + ",".join(new.tips(found.doubtful)),
            title=title,
            lines=[mask(line) for line in lines],
            adopts={},
            blocking=True,
        )
        with self._engine.ledger.writing(run.id) as entry:
            entry.request(self._actor, request)
        self._run = entry.run
        cause = git_advice.doubt(commits, found.why)
        return Outcome("approval_required", mask(f"{cause} {waiting_text(run, (), title)}"))

    def _move(self, new: NewCommits, theirs: set[str]) -> Outcome | None:
        """The base is always worked out from the first one, so undoing a merge moves it back."""
        base, carrier, trees = self._base, self._carrier, self._remembered()
        stretches, first = new.stretches(theirs, base.upstream["tips"]), base.first["tree"]
        tree = carrier.with_present_endings(first)
        for start, end, over_own in stretches:
            carrier.require_submodules(start, end)
            before, after = carrier.tree_of(start, [first]), carrier.tree_of(end, [first])
            # On a conflict the base takes upstream's version, unless the run's work is in that.
            tree, _ = carrier.replay(before, *((after, tree) if over_own else (tree, after)))
        replays = {old: carrier.replay(base.tree, old, tree) for old in trees}
        commit = self._commit_for(new, [each for each in stretches if not each.over_own])
        moved = events.BaseMoved(
            commit=commit,
            dirty=self._worktree.dirty(tree, commit)
            if commit and stretches
            else base.first["dirty"],
            tips=new.tips(theirs),
            commits=len(theirs),
            own=new.others_below(theirs) or None,
            carried={old: carried for old, (carried, _) in replays.items()},
            conflicted=sorted(old for old, (_, conflicts) in replays.items() if conflicts),
        )
        self._notes.append(git_advice.base_moved(moved))
        return self._record(moved, trees)

    def _commit_for(self, new: NewCommits, stretches: Sequence[Stretch]) -> str | None:
        """The commit that the seal will name as its base: one that other clones have too."""
        git, first = self._git, self._base.first["commit"]
        if not stretches:
            return first
        start, end, _ = stretches[-1]
        if start == first:
            return end
        # The commits that the branch had before the run may have been rebased along with it.
        files = patches.replay(git, *map(git.entries, (start, first, end))).entries
        tree = committed.tree_id(files, committed.algorithm_of(end))
        return next((id_ for id_ in (end, *new.all) if new.all[id_].tree == tree), end)

    def _remembered(self) -> set[str]:
        return set(self._worktree.reader.existing(sorted(self._run.remembered_trees())))

    def _record(self, event: TypedEvent, trees: set[str] | None = None) -> Outcome | None:
        """`trees` are those that the event carries, which must still be all that the run has."""
        before = self._base.tree, self._run.remembered_trees()
        with self._engine.ledger.writing(self._run.id) as entry:
            self._run, self._base = entry.run, entry.run.base
            if trees and before != (self._base.tree, entry.run.remembered_trees()):
                return run_changed(entry.run.place)
            entry.add(events.ENGINE, event)
        return None
