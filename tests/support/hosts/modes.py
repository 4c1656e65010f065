"""Modes for a real host to be tried in."""

import json

from tests.support.hosts.script import shell


def define_mode(repo, name, **keys):
    (repo / ".modegate/modes").mkdir(exist_ok=True)
    front = json.dumps({"mode": {"description": name, **keys}})
    (repo / f".modegate/modes/{name}.md").write_text(f"---\n{front}\n---\nGuidance of {name}.\n")


def refused_a_write(heard):
    heard = yield shell("touch refused.txt")
    assert "mode does not allow" in heard.result
