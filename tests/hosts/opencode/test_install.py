"""What only opencode's set-up has to get right."""

from pathlib import Path

from tests.support.hosts.installers import FILES, failures, set_up


def test_doctor_catches_an_edited_shim_and_an_opencode_that_loads_no_plugin(project, monkeypatch):
    installer, path = set_up(project, "opencode"), Path(FILES["opencode"])
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert failures(installer) == []
    path.write_text(path.read_text().replace("throw new Error(refusal)", "return"))
    assert "was edited" in failures(installer)[0]
    monkeypatch.setenv("OPENCODE_PURE", "1")
    assert failures(set_up(project, "opencode")) == [
        "OPENCODE_PURE is set, so opencode does not load our plugin"
    ]
