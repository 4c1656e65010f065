"""The release example, with a real remote: nothing is published early, and nothing twice."""

import pytest

from tests.support.driver import eventually
from tests.support.flows import copy_examples
from tests.support.gates import git
from tests.support.project import cli
from tests.support.remote import Remote

NOTES = "echo '## 1.3.0: it doubles' > CHANGELOG.md"


@pytest.fixture
def remote(project, stage):
    """It notes each push in the file `pushes`, and then hangs for as long as `hang` exists."""
    project.write({"VERSION": "1.2.3\n"})
    project.git("config", "user.name", "Releaser")
    project.git("config", "user.email", "releaser@example.com")
    copy_examples(project.root)
    made = Remote(project)
    hook = made.path / "hooks" / "post-receive"
    hook.parent.mkdir(exist_ok=True)
    script = f"cd '{stage.folder}'; echo x >> pushes; while [ -e hang ]; do sleep 0.1; done"
    hook.write_text(f"#!/bin/sh\n{script}\n")
    hook.chmod(0o755)
    return made


def test_g5_it_publishes_only_once_the_notes_are_approved_and_once_after_a_kill(stage, remote):
    for ran in (stage.run("release", "--input", "bump=minor", notes=NOTES), stage.resume()):
        assert ran.code == 3 and "| ## 1.3.0: it doubles" in ran.out
    assert git(remote.path, "tag").split() == []
    stage.project.approve()
    (stage.folder / "hang").touch()
    with stage.spawn("--resume", stage.id) as driver:
        eventually((stage.folder / "pushes").exists)
        driver.kill()
    eventually(lambda: not stage.survivors())
    (stage.folder / "hang").unlink()
    for _ in range(2):
        resumed = stage.resume()
        assert resumed.code == 3 and "cut short" in resumed.out
    assert cli("waive", "publish", "--reason", "The tag is there").code == 0
    ended = stage.resume()
    assert ended.code == 0, ended.out
    assert git(remote.path, "tag").split() == ["v1.3.0"]
    assert (stage.folder / "pushes").read_text() == "x\n" and stage.steps == ["notes"]


def test_a_rejection_ends_it_with_nothing_published(stage, remote):
    assert stage.run("release", notes=NOTES).code == 3
    stage.project.reject(reason="Not this week")
    resumed = stage.resume()
    assert resumed.code == 1 and "Not this week" in resumed.out
    assert not (stage.folder / "pushes").exists()
