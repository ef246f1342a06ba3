"""Names that a page, a terminal, a chart or a spreadsheet would act on pass through every command as text."""

import csv
import html
from pathlib import Path

import numpy as np
import pytest
from synthetic import classifier

import deadreckon as dr
from deadreckon.io._table import read_table
from deadreckon.io._table_out import write_table

NAMES = ["<script>x</script>", "=1+1", "[/red]\x1b[2J", "a\"b'$\\oops{$"]
COMMANDS = [
    "audit reference.csv <script>.csv --out out",
    "monitor reference.csv <script>.csv --rows 100 --out out",
    "compare reference.csv reference.csv --name <script>x</script> --name [/red]\x1b[2J --out out",
    "attribute reference.csv <script>.csv --out out",
    "embeddings evaluate <script>.csv --out out",
    "condense scores.csv --items 4 --out out",
    "embeddings search reference.csv <script>.csv --out out/matches.csv",
    "select reference.csv --like <script>.csv --budget 20 --out out/chosen.csv",
    "adapt reference.csv <script>.csv --out out/adapted.csv",
    "guard apply model.guard <script>.csv --out out/decisions.csv",
    "label reference.csv <script>.csv --out out/sheet.csv",
]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    ids = [f"{NAMES[row % 4]}{row}" for row in range(200)]
    for seed, (name, odds) in enumerate((("reference", None), ("<script>", [0.7, 0.1, 0.1, 0.1]))):
        kinds = rng.choice(NAMES, 200, p=odds)
        named = {"features": dict.fromkeys(NAMES, kinds), "groups": {NAMES[0]: kinds}, "ids": ids, "texts": ids}
        dr.write(classifier(200, seed=seed, noise=1 + seed, d=6).replace(classes=NAMES, **named), f"{name}.csv")
    right = (rng.random((30, 20)) < rng.random(20)) * 1
    write_table({"model": ids[:20], **dict(zip(ids[:30], right, strict=True))}, "scores.csv")


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: "-".join(command.split()[:2]))
def test_no_name_takes_effect(command, cli):
    if "model.guard" in command:
        assert cli("guard", "fit", "reference.csv", "--out", "model.guard").code == 0
    done = cli(*command.split())
    assert done.code == 0, done.err
    assert "\x1b" not in done.out + done.err
    written = [*Path("out").glob("*.html"), *Path("out").glob("*.csv")]
    assert written
    for path in written:
        with path.open(encoding="utf-8-sig", newline="") as file:
            if path.suffix == ".html":
                page = file.read()
                assert "<script" not in page and "<script>" in html.unescape(page)
            else:
                assert not [cell for row in csv.reader(file) for cell in row if cell.startswith("=")]


@pytest.mark.slow
@pytest.mark.parametrize("sheet", ["sheet.csv", "sheet.xlsx"])
def test_names_survive_the_label_sheet(sheet, cli):
    assert cli("label", "reference.csv", "<script>.csv", "--out", sheet).code == 0
    reference, target = dr.read("reference.csv"), dr.read("<script>.csv")
    columns = read_table(sheet).to_pydict()
    assert columns["id"] == target.ids[columns["row"]].tolist()
    write_table(columns | {"label": target.label_names[columns["row"]]}, sheet)
    sample = dr.Sample.read(sheet, reference, target)
    assert sample.outputs.label_names.tolist() == target.label_names[sample.rows].tolist()
