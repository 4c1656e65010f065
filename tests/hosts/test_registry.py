"""A host is one folder and one line in the registry."""

import ast
import json
import shutil
import subprocess
import sys
from pathlib import Path

from orchestrator import hosts

FOLDER = Path(hosts.__file__).parent


def test_each_hosts_parts_are_found_in_its_folder():
    assert hosts.hosts_with("adapter") == list(hosts.HOSTS)
    assert hosts.hosts_with("install") == hosts.hook_hosts()
    for part, export in (("install", "INSTALLER"), ("headless", "AGENT")):
        names = hosts.hosts_with(part)
        assert names and [getattr(hosts.load(name, part), export).name for name in names] == names


def test_no_shared_module_names_a_host_or_imports_from_its_folder():
    own = set(hosts.HOSTS.values())
    shared = [p for p in FOLDER.rglob("*.py") if p.relative_to(FOLDER).parts[0] not in own]
    shared.remove(FOLDER / "__init__.py")
    for path in shared:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Constant):
                assert node.value not in hosts.HOSTS, path
            elif isinstance(node, ast.ImportFrom):
                assert not own & {*node.module.split("."), *(a.name for a in node.names)}, path


def test_a_new_folder_and_one_line_give_a_host_that_is_installed_and_governed(project, tmp_path):
    copy = shutil.copytree(FOLDER.parent, tmp_path / "copy/orchestrator")
    for definitions in ("modes", "workflows"):
        (copy.parent / definitions).symlink_to(FOLDER.parents[1] / definitions)
    install = shutil.copytree(copy / "hosts/pi", copy / "hosts/tau") / "install.py"
    install.write_text(install.read_text().replace('"pi"', '"tau"').replace('".pi', '".tau'))
    registry = copy / "hosts/__init__.py"
    registry.write_text(registry.read_text().replace("HOSTS = {", 'HOSTS = {"tau": "tau",'))

    def modegate(*arguments, stdin=""):
        start = f"import runpy, sys; sys.path.insert(0, {str(copy.parent)!r}); "
        start += "runpy.run_module('orchestrator', run_name='__main__')"
        command = [sys.executable, "-c", start, *arguments]
        return subprocess.run(command, input=stdin, capture_output=True, text=True).stdout

    assert ".tau/extensions/modegate.js" in modegate("init", "--host", "tau")
    project.set_mode("plan")
    write = {"toolName": "write", "input": {"path": "a.py"}}
    payload = {"hook_event_name": "tool_call", "session_id": "s", "event": write}
    assert "plan mode" in json.loads(modegate("hook", "tau", stdin=json.dumps(payload)))["reason"]
