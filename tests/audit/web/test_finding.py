"""From code to its runs, in the web app."""

from tests.audit.web.test_web import Client
from tests.support.sealing import lines


def test_runs_are_found_by_commit_and_path_and_a_branch_has_its_share(branch, app):
    first, second = branch.seal({"a.txt": lines(l1="x")}), branch.seal({"src/c.txt": "c\n"})
    branch.write({"b.txt": "by hand\n"})
    branch.commit()
    client = Client(app.link)

    def found(more):
        text = client.ask(query=f"{client.link.query}&{more}").text
        return [run for run in (first, second) if f"/runs/{run}" in text]

    assert (found("commit=HEAD~2"), found("path=src/"), found("commit=work")) == (
        [first],
        [second],
        [],
    )
    page = client.ask("branch").text
    assert "66% sealed" in page and "<code>b.txt</code>" in page and f"/runs/{first}" in page
    assert "is not a commit" in client.ask("branch", query=f"{client.link.query}&head=no").text
