"""A git repository of shared definitions."""

from tests.support.definitions import mode, workflow
from tests.support.gates import git
from tests.support.remote import Clone

BUILD = {"default_action": "allow", "tools": {"block": ["git.push"]}, "verify": ["secrets", "seal"]}
CHECK = {"name": "check", "run": "test ! -e broken"}
FILES = {
    "modes/build.md": mode(**BUILD),
    "workflows/ship.yaml": workflow({"build": {"gates": [CHECK]}}),
}


class Bundle(Clone):
    def __init__(self, root, files=FILES, *options):
        super().__init__(root)
        root.mkdir()
        git(root, "init", "-q", "-b", "main", *options)
        self.publish(files)

    def publish(self, files):
        self.write(files)
        self.rev = self.commit()
        return self.rev

    @property
    def pin(self):
        return {"git": self.root.as_uri(), "rev": self.rev}
