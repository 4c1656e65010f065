"""Puts an organisation's policy in force, as files outside the project."""

import json

import pytest

from orchestrator.definitions import organisation


class Policies:
    def __init__(self, folder, monkeypatch):
        self._folder, self._monkeypatch = folder, monkeypatch

    def file(self, text=None, name="policy.yaml", **keys):
        path = self._folder / name
        path.write_text(json.dumps(keys) if text is None else text)
        return path

    def named(self, text=None, **keys):
        path = self.file(text, **keys)
        self._monkeypatch.setenv("MODEGATE_POLICY", str(path))
        return path

    def system(self, **keys):
        """It stands in for the file in /etc, in this process alone."""
        path = self.file(name="system.yaml", **keys)
        self._monkeypatch.setattr(organisation, "SYSTEM_FILE", path)
        return path

    def unset(self):
        self._monkeypatch.delenv("MODEGATE_POLICY", raising=False)


@pytest.fixture
def policies(tmp_path_factory, monkeypatch):
    return Policies(tmp_path_factory.mktemp("the organisation"), monkeypatch)
