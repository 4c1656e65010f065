"""Fetching a bundle's commit into this machine's cache. Nothing that a run does comes here."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from orchestrator.definitions.load import bundle_cache
from orchestrator.definitions.load.bundle_cache import LINK, MAX_BYTES, Unusable
from orchestrator.definitions.load.models import Pin
from orchestrator.definitions.load.pins import SCHEMES, without_logins
from orchestrator.errors import BadInput, CannotCheck
from orchestrator.journal.home import state_home
from orchestrator.worktree.git import Git

# How this person reaches their repositories. Git's other variables would redirect it.
_ACCESS = ("GIT_SSH", "GIT_ASKPASS", "GIT_CONFIG_", "GIT_SSL_", "GIT_HTTP_", "GIT_TERMINAL_PROMPT")
_STALLED = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "60"}


def fetch(root: Path, name: str, pin: Pin) -> str | None:
    """Make sure that the cache has the pin's commit, whole. Returns what that took, if anything.

    An address that is a relative path starts at `root`.
    """
    was_there = bundle_cache.folder_of_commit(pin.rev).exists()
    fault = bundle_cache.fault(pin.rev)
    if fault is None:
        return None
    with _reaching(root, name, pin.git, len(pin.rev)) as git:
        git("fetch", "--quiet", "--depth=1", "--no-tags", "--", pin.git, pin.rev)
        if git.commit(pin.rev) != pin.rev:
            raise Unusable(f"{pin.rev[:12]} is not the id of a commit")
        _store(git, pin.rev)
    return f"fetched again, as {fault}" if was_there else "fetched"


def resolve(root: Path, name: str, address: str, revision: str) -> str:
    """The commit that a branch, a tag or HEAD stands for in the remote now."""
    with _reaching(root, name, address, 40) as git:
        listed = git.line("ls-remote", "--", address, revision, f"{revision}^{{}}")
    ids = {ref: id_ for id_, ref in (row.split("\t") for row in listed.splitlines())}
    refs = (revision, f"refs/tags/{revision}", f"refs/heads/{revision}")
    found = {ids.get(f"{ref}^{{}}", ids[ref]) for ref in refs if ref in ids}
    if len(found) != 1:
        what = "both a branch and a tag" if found else "no branch or tag"
        raise BadInput(
            f"{without_logins(address)} has {what} '{revision}'. Give --to another, or a full "
            "commit id."
        )
    return found.pop()


@contextmanager
def _reaching(root: Path, name: str, address: str, id_length: int) -> Iterator[Git]:
    """Git with an empty repository, so that the project's own settings play no part."""
    env = {key: value for key, value in os.environ.items() if key.startswith(_ACCESS)}
    env = _STALLED | env | {"GIT_ALLOW_PROTOCOL": ":".join(SCHEMES)}
    with TemporaryDirectory(prefix="modegate-") as scratch:
        git = Git(root, Path(scratch), env)
        hashes = "sha1" if id_length == 40 else "sha256"
        git("init", "--quiet", "--template=", f"--object-format={hashes}")
        try:
            yield git
        except CannotCheck as error:
            cause = str(error).partition(f"{root}: ")[2] or str(error)
            raise BadInput(
                without_logins(
                    f"Bundle {name} could not be fetched from {address} ({cause.rstrip('; ')}). "
                    "Check that you can clone that address, and that the commit has been pushed."
                )
            ) from None
        except Unusable as error:
            raise BadInput(
                f"Bundle {name} is refused: {error}. Mend that in its repository, and pin the "
                "new commit."
            ) from None


def _store(git: Git, rev: str) -> None:
    """The folder appears whole or not at all, however many fetch at once."""
    folder = bundle_cache.folder_of_commit(rev)
    os.makedirs(state_home(), mode=0o700, exist_ok=True)
    folder.parent.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        draft = Path(scratch, "new")
        try:
            _write(git, rev, draft)
        except (FileExistsError, NotADirectoryError) as error:
            clashing = os.path.basename(error.filename2 or error.filename)
            raise Unusable(f"this disk takes two of its files for one, {clashing}") from None
        bundle_cache.verify(draft, rev)
        if bundle_cache.fault(rev):
            shutil.rmtree(folder, ignore_errors=True)
            try:
                draft.rename(folder)
            except OSError:
                if bundle_cache.fault(rev):
                    raise


def _write(git: Git, rev: str, folder: Path) -> None:
    def keep(id_: str) -> bytes:
        [content] = git.blobs([id_])
        (folder / "objects" / id_).write_bytes(content)
        return content

    (folder / "objects").mkdir(parents=True)
    (folder / "files").mkdir()
    files = [(folder / "files" / name, *entry) for name, entry in bundle_cache.entries(rev, keep)]
    ids = [id_ for _, _, id_ in files]
    if sum(git.sizes(ids)) > MAX_BYTES:
        raise Unusable(f"it is over the limit of {MAX_BYTES >> 20} MiB")
    # Every folder is made before any link, so that nothing is written through one.
    for path, _, _ in files:
        path.parent.mkdir(parents=True, exist_ok=True)
    for (path, mode, _), content in zip(files, git.blobs(ids), strict=True):
        if mode == LINK and (not content or b"\0" in content):
            raise Unusable(f"the link {path.name} leads nowhere")
        if mode == LINK:
            path.symlink_to(os.fsdecode(content))
        else:
            with open(path, "xb") as file:
                file.write(content)
            path.chmod(0o444)
