"""Gates get the variables of the terminal that began the run, and no secret is stored for that."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from orchestrator.gates.environment import variables
from orchestrator.journal.home import state_home

pytestmark = pytest.mark.slow

SHOW = 'echo "region=$SHOP_REGION length=${#SHOP_TOKEN} extra=$HOST_ONLY"; false'
SERVER = [sys.executable, "-m", "orchestrator.hosts.server"]
# As Codex does, this host gives the server only a few of its own variables.
HOST = """import os, subprocess, sys
subprocess.run(sys.argv[1:], env={n: os.environ[n] for n in ("PATH", "HOME", "MODEGATE_HOME")})
"""


def verify_through_a_host(project, **own):
    env = {"MODEGATE_HOME": state_home(), **own}
    host = StdioServerParameters(
        command=sys.executable, args=["-c", HOST, *SERVER], env=env, cwd=project.root
    )

    async def talk():
        async with Client(host) as client:
            return await client.call_tool("mode", {"operation": "verify"})

    return json.loads(asyncio.run(talk()).content[0].text)["error"]["message"]


def test_a_host_gives_gates_the_terminals_variables_and_no_others(project):
    work = {"default_action": "allow", "verify": [{"name": "show", "run": SHOW}]}
    project.define(modes={"work": work}, workflows={"w": {"steps": {"work": {}}}})
    terminal = {**os.environ, "SHOP_REGION": "eu-west-1", "SHOP_TOKEN": "swordfish"}
    subprocess.run([sys.executable, "-m", "orchestrator", "start", "w"], env=terminal, check=True)

    said = verify_through_a_host(project, SHOP_TOKEN="swordfish", SHOP_REGION="x", HOST_ONLY="1")
    assert "region=eu-west-1 length=9 extra=\n" in f"{said}\n" and "It ran without" not in said
    said = verify_through_a_host(project)
    assert "region=eu-west-1 length=0" in said and "It ran without SHOP_TOKEN, which" in said
    project.pause()
    project.resume()
    assert "region= length=0" in verify_through_a_host(project, SHOP_TOKEN="swordfish")
    stored = [file for file in Path(state_home()).rglob("*") if file.is_file()]
    assert not any(b"swordfish" in file.read_bytes() for file in stored)


def test_only_a_value_that_is_plainly_no_secret_is_stored(tmp_path, monkeypatch):
    plain = {"TZ": "Europe/Paris", "LANG": "en_GB.UTF-8", "API": "http://localhost:8080/v2"}
    plain |= {"TOOLS": f"/absent:{tmp_path}", "KEY_FILE": str(tmp_path), "EMPTY": ""}
    others = {
        "DB_PW": "fish",
        "STRIPE_KEY": "test",
        "PIN": "1234",
        "A": "my-secret",
        "B": "hunter2",
    }
    others |= {"DATABASE_URL": "postgres://shop:fish@db/shop", "C": "shop:fish@tcp(db)/shop"}
    others |= {"D": "q8Zr2LmX0v", "E": "/q8Zr2LmX0v+", "F": "https://a.example/?id=fish"}
    others |= {"G_TOKEN": "fish:/", "H": f"q8Zr2LmX0v:{tmp_path}"}
    monkeypatch.setattr(os, "environ", plain | others)
    variables.remember(tmp_path)
    kept = json.loads((tmp_path / "variables.json").read_text())["variables"]
    assert kept == plain | dict.fromkeys(others)
