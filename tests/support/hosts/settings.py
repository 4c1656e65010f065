"""Running `init` and `doctor`, and reading and changing the settings that they deal with."""

import json
from pathlib import Path

from tests.support.project import cli

BOTH = ("--host", "claude-code", "--host", "codex")
LOCAL = ".claude/settings.local.json"


def init(*options):
    ran = cli("init", *options)
    assert ran.code == 0, ran.err
    return ran.out


def files(root):
    paths = [p for p in root.rglob("*") if p.is_file() and ".git" not in p.relative_to(root).parts]
    return {path: path.read_bytes() for path in [*paths, root / ".git/info/exclude"]}


def settings(name=LOCAL):
    return json.loads(Path(name).read_text(encoding="utf-8-sig"))


def change(edit, name=LOCAL):
    edit(found := settings(name))
    Path(name).write_text(json.dumps(found))


def failures(*options):
    ran = cli("doctor", "--json", *options)
    failed = [check for check in ran.json["checks"] if check["state"] == "failed"]
    assert ran.code == bool(failed)
    return {check["check"]: f"{check['detail']} {check['fix']}" for check in failed}
