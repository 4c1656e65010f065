"""Installs a package of gates, as `pip` would leave it."""

from uuid import uuid4

import pytest

from orchestrator.gates import registry


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Takes the source of a module, and the entry points, in which `{}` stands for that module."""
    module = f"plugin_{uuid4().hex}"

    def install(source, **entry_points):
        (tmp_path / f"{module}.py").write_text(source)
        info = tmp_path / "plugin-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Name: plugin\nVersion: 1\n")
        lines = (f"{name} = {value.format(module)}\n" for name, value in entry_points.items())
        (info / "entry_points.txt").write_text("".join(["[modegate.gates]\n", *lines]))
        monkeypatch.syspath_prepend(tmp_path)
        forget_kinds()

    yield install
    forget_kinds()


def forget_kinds():
    registry._added.cache_clear()
    registry.kind.cache_clear()
