"""The web app over real HTTP. test_browser.py looks at it in Chromium."""

import re
import signal
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import psutil
import pytest

from orchestrator.journal.home import state_home
from tests.audit import runs
from tests.support.browser import serving
from tests.support.driver import step
from tests.support.flows import Flow, command
from tests.support.project import PLAN, cli, ok


class Client:
    def __init__(self, link):
        self.link = urlsplit(link)
        self.origin = f"http://{self.link.netloc}"

    def ask(self, path="", form=None, query=None, **headers):
        query = self.link.query if query is None else query
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        if form is not None:
            headers["content-type"] = "application/x-www-form-urlencoded"
        connection = HTTPConnection(self.link.netloc)
        body = form and urlencode(form, doseq=True)
        connection.request(
            "POST" if form else "GET", f"{self.link.path}{path}?{query}", body, headers
        )
        response = connection.getresponse()
        response.text = response.read().decode()
        connection.close()
        return response

    def form(self, run):
        page = self.ask(f"runs/{run}").text
        return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page))

    def answer(self, run, form, answer="approve", **headers):
        return self.ask(f"runs/{run}/answer", {**form, "answer": answer}, **headers).status


@pytest.fixture
def client():
    with serving() as access:
        yield Client(access.link)


def test_g5_every_page_needs_the_token(quick, client):
    run = runs.waiting(quick)
    for path in ("", f"runs/{run}", "figures", "approvals", "static/style.css"):
        assert client.ask(path).status == 200
        for query in ("", "token=", "token=wrong", "token=%C3%A9"):
            refused = client.ask(path, query=query, cookie="modegate=wrong")
            assert (refused.status, run in refused.text) == (401, False)


def test_g5_other_hosts_origins_and_forms_are_refused(quick, client):
    run = runs.waiting(quick)
    form, own = client.form(run), client.origin
    assert client.ask(host="rebound.example").status == 403
    assert client.ask(origin="http://other.example").status == 403
    assert client.answer(run, form) == 403
    assert client.answer(run, form, origin="http://127.0.0.1:1") == 403
    assert client.answer(run, form, origin=own, query="") == 401
    assert client.answer(run, {**form, "form_token": "guess"}, origin=own) == 403
    assert client.answer(run, {**form, "request": "one"}, origin=own) == 400
    assert quick.status()["state"] == "waiting"
    assert [client.answer(run, form, origin=own) for _ in range(2)] == [303, 303]
    assert client.answer(run, form, "reject", origin=own) == 409
    assert [event.channel for event in quick.events("approval.granted")] == ["web"]


def test_g5_a_link_that_a_browser_has_seen_is_dead(quick, client):
    cookie = client.ask(sec_fetch_mode="navigate").getheader("set-cookie")
    assert "HttpOnly" in cookie
    assert f"Path={client.link.path.rstrip('/')};" in cookie
    assert client.ask().status == 401
    assert client.ask(query="", cookie=cookie.partition(";")[0]).status == 200


def test_g5_a_plan_that_changed_after_it_was_shown_is_not_approved(quick, client):
    run = runs.waiting(quick)
    form = client.form(run)
    ok(quick.agent.mode("submit", name="plan", artifact={**PLAN, "goal": "Something else"}))
    quick.agent.mode("set", name="build")
    assert client.answer(run, form, origin=client.origin) == 409
    assert quick.events("approval.granted") == []


def test_a_rejection_carries_its_reason_to_the_agent(quick, client):
    run = runs.waiting(quick)
    client.answer(run, {**client.form(run), "reason": "Too wide"}, "reject", origin=client.origin)
    assert "Too wide" in quick.agent.mode("set", name="build").error["message"]


def test_a_request_that_holds_no_agent_is_on_the_approvals_page_too(quick, client):
    run = runs.waiting(quick)
    quick.reject(reason="Too wide")
    quick.agent.mode("set", name="build")
    assert "You can approve" in cli("status").out and quick.status()["state"] == "active"
    page = client.ask("approvals").text
    assert "A person can approve" in page and "Nothing waits" not in page
    assert client.answer(run, client.form(run), origin=client.origin) == 303
    page = client.ask("approvals").text
    assert "Nothing waits" in page and run not in page

    ok(quick.agent.mode("set", name="build"))
    quick.agent.decide("bash", {"command": "python tool.py"})
    quick.reject()
    quick.agent.decide("bash", {"command": "python tool.py"})
    assert "You can approve" in cli("status").out
    assert re.search(f"(?s)modegate status RUN.*>{run}<", client.ask("approvals").text)


def test_an_unchanged_store_is_not_rendered_again(quick, client):
    runs.waiting(quick)
    stamp = re.search(r'data-stamp="&#34;(.*?)&#34;"', client.ask().text)[1]
    assert client.ask(if_none_match=f'"{stamp}"').status == 304
    quick.approve()
    assert client.ask(if_none_match=f'"{stamp}"').status == 200


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE events SET data = '[' WHERE seq = 1",
        "UPDATE events SET data = '{}' WHERE seq > 1",
        "UPDATE events SET data = CAST(x'ff' AS TEXT), time = 'soon' WHERE type LIKE 'approval%'",
        "UPDATE events SET data = json_set(data, '$.lines', 1, '$.title', 2) WHERE seq > 1",
        "DELETE FROM events",
        "UPDATE runs SET position = '{'",
        "UPDATE runs SET started = 'soon', task = CAST(x'ff' AS TEXT)",
    ],
)
def test_a_damaged_run_takes_no_page_down(quick, client, edit):
    run = runs.waiting(quick)
    stamp = re.search(r'data-stamp="&#34;(.*?)&#34;"', client.ask().text)[1]
    runs.tamper(edit)
    assert client.ask("figures", if_none_match=f'"{stamp}"').status == 200
    for path in ("", f"runs/{run}", "approvals"):
        response = client.ask(path)
        assert (response.status, "fails verification" in response.text) == (200, True), path


def test_bad_addresses_get_a_page_that_says_why(quick, client):
    assert "No runs yet" in client.ask().text
    for path, more, status in [
        ("runs/nope", "", 404),
        ("nope", "", 404),
        ("", "&since=soon", 400),
        ("", "&page=-1", 400),
        ("figures", "&search=%00", 400),
    ]:
        response = client.ask(path, query=client.link.query + more)
        assert (response.status, "That did not work" in response.text) == (status, True)


@pytest.mark.service
def test_a_team_s_store_is_read_and_never_answered(quick, team):
    run = runs.waiting(quick)
    cli("sync", "--to", team)
    with serving(team) as access:
        client = Client(access.link)
        assert [client.ask(path).status for path in ("", "figures", f"runs/{run}")] == [200] * 3
        assert f"modegate approve {run}" in client.ask("approvals").text
        form = {**client.form(run), "form_token": access.form_token}
        assert client.answer(run, form, origin=client.origin) == 403
        quick.reject()
        quick.agent.mode("set", name="build")
        cli("sync", "--to", team)
        assert "A person can approve" in client.ask("approvals").text


def test_g5_the_command_serves_on_loopback_and_leaves_its_token_nowhere(quick):
    runs.waiting(quick)
    command = [sys.executable, "-m", "orchestrator", "serve"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as app:
        try:
            client = Client(app.stdout.readline().split()[-1])
            assert client.ask().status == 200
            assert "cannot be used" in cli("serve", "--port", client.link.port).err
            process, token = psutil.Process(app.pid), client.link.query.partition("=")[2]
            assert {each.laddr.ip for each in process.net_connections()} == {"127.0.0.1"}
            assert token not in str([process.cmdline(), process.environ()])
            files = [*Path(state_home()).parent.rglob("*"), *quick.root.rglob("*")]
            assert not [f for f in files if f.is_file() and token.encode() in f.read_bytes()]
        finally:
            app.send_signal(signal.SIGINT)
        errors = app.communicate()[1]
    assert "Traceback" not in errors
    assert token not in errors


def test_an_approver_reads_the_document_and_can_end_a_stopped_run_as_failed(project, client):
    notes = {**step("build", "version"), "gates": ["approval"]}
    steps = {
        "version": command("echo '<b>1.3</b>'"),
        "notes": notes,
        "audit": step("look", "notes", when='changed("auth/**")'),
        "publish": command("echo no such registry; false", "audit"),
    }
    run = Flow(project, None).start(steps)
    project.edit({"NOTES.md": "It <i>doubles</i>.\n"})
    project.agent.mode("clear")
    assert "It &lt;i&gt;doubles" in client.ask("approvals").text
    assert client.answer(run, client.form(run), origin=client.origin) == 303
    project.agent.mode("clear")
    page = client.ask(f"runs/{run}").text
    for shown in ("&lt;b&gt;1.3", "audit is skipped", "false, so skipped", "no such registry"):
        assert shown in page
    assert "Run the command of step publish again" in client.ask("approvals").text
    assert client.answer(run, client.form(run), "reject", origin=client.origin) == 303
    assert run in client.ask(query=f"{client.link.query}&state=failed").text
    assert run not in client.ask("approvals").text
