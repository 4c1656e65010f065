"""A real bare remote for a project, and other people's clones of it."""

from pathlib import Path

from tests.support.gates import git


class Clone:
    """Somebody else's checkout: a teammate's, the forge's or CI's. It has only what was pushed."""

    def __init__(self, root: Path):
        self.root = root

    def git(self, *arguments):
        return git(self.root, *arguments)

    def write(self, files):
        """Path -> text, bytes, or None to delete."""
        for name, content in files.items():
            file = self.root / name
            if content is None:
                file.unlink()
            else:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, message="A teammate's work"):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def switch(self, branch):
        """Go to `branch` as the remote has it now."""
        self.git("fetch", "-q", "--prune")
        self.git("checkout", "-q", "-B", branch, f"origin/{branch}")

    def push(self, files, message="A teammate's work", branch="main"):
        """Commit `files` on the remote's `branch`. Returns the commit."""
        self.switch(branch)
        self.write(files)
        self.commit(message)
        return self._publish(branch)

    def merge(self, branch, into="main"):
        """The forge's "Create a merge commit", or with the names swapped its "Update branch"."""
        self.switch(into)
        self.git("merge", "-q", "--no-ff", "--no-edit", f"origin/{branch}")
        return self._publish(into)

    def squash(self, branch, into="main"):
        """The forge's "Squash and merge", which then deletes the branch."""
        self.switch(into)
        self.git("merge", "-q", "--squash", f"origin/{branch}")
        self.commit(f"Squash {branch}")
        self.git("push", "-q", "origin", "--delete", branch)
        return self._publish(into)

    def _publish(self, branch):
        self.git("push", "-q", "origin", branch)
        return self.git("rev-parse", "HEAD")


class Remote:
    """Becomes the `origin` of `project`, which is anything with a `root` that is on `main`."""

    def __init__(self, project):
        self.path = project.root.parent / f"{project.root.name} remote.git"
        self._clones = 0
        git(project.root, "init", "-q", "--bare", "-b", "main", str(self.path))
        git(project.root, "remote", "add", "origin", str(self.path))
        git(project.root, "push", "-q", "-u", "origin", "main")
        git(project.root, "remote", "set-head", "origin", "main")
        self.teammate = self.clone()

    def clone(self, *options):
        """A fresh clone. Through a URL, so that it lacks the objects that no ref leads to."""
        self._clones += 1
        root = self.path.with_name(f"{self.path.stem} clone {self._clones}")
        git(self.path.parent, "clone", "-q", *options, self.path.as_uri(), str(root))
        return Clone(root)
