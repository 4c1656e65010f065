"""The files that `export` and `report` write."""

import csv
import io
import re

from tests.audit import runs
from tests.support.project import cli


def test_csv_cells_are_not_formulas(quick):
    quick.start("quick")
    quick.agent.decide("=cmd|' /C calc'!A0", {})
    lines = runs.exported(quick.status()["run"])
    lines[-1] |= {"actor": " @SUM(1)", "type": "=1+1"}
    runs.rewrite(quick.status()["run"], lines)
    rows = list(csv.DictReader(io.StringIO(cli("export", "--format", "csv").out)))
    assert [row["hash"] for row in rows] == [line["hash"] for line in lines]
    assert (rows[-1]["actor"], rows[-1]["type"]) == ("' @SUM(1)", "'=1+1")
    assert not [cell for row in rows for cell in row.values() if cell.lstrip()[:1] in tuple("=+-@")]


def test_the_file_name_chooses_the_format(quick, tmp_path):
    runs.finished(quick)
    for command, name, start in [
        ("report", "a.html", "<!doctype html>"),
        ("report", "a.md", "## Modegate run"),
        ("export", "a.csv", '"seq"'),
        ("export", "a.jsonl", '{"seq":1'),
    ]:
        assert cli(command, "--output", tmp_path / name).code == 0
        assert (tmp_path / name).read_text().startswith(start)
    assert not re.search(r"(src|href)=|url\([^#]|@import", (tmp_path / "a.html").read_text())


def test_a_failed_export_leaves_the_old_file(quick, tmp_path):
    runs.waiting(quick)
    file = tmp_path / "out" / "seal.json"
    assert "cannot be written" in cli("export", "--output", file).err
    file.parent.mkdir()
    file.write_text("old")
    assert "has no seal" in cli("export", "--format", "seal", "--output", file).err
    assert [path.read_text() for path in file.parent.iterdir()] == ["old"]
