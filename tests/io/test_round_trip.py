"""What is written reads back the same, in every format and at any block size."""

import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from refusals import refused

import deadreckon as dr
from deadreckon.io import _delimited, _from_arrays, _json_lines, _stream, _table, _workbook
from deadreckon.io._stream import count_rows, pieces, read_blocks
from deadreckon.io._table import read_table
from deadreckon.io._table_out import table_writer, write_table
from deadreckon.outputs import align, concatenate

TABLES = ["csv", "tsv", "parquet", "jsonl", "xlsx", "csv.gz"]
FORMATS = ["npz", "safetensors", *TABLES]
AWKWARD = ["<script>", "=1+1", "[red]", 'a"b', "'=x", "-2+3", "@home", "é, ü; x"]
quick = settings(
    max_examples=15, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


def example(task, n=40):
    rng = np.random.default_rng(0)
    shared = {
        "embeddings": rng.normal(size=(n, 3)),
        "layers": {"early": rng.normal(size=(n, 2))},
        "features": {
            "age": np.where(np.arange(n) % 7, rng.normal(size=n), np.nan),
            "label": [["z", "y", None][i % 3] if i < n // 2 else "a" for i in range(n)],
        },
        "groups": {"site": rng.choice(AWKWARD, n), "sex": rng.choice(["f", "m"], n)},
        "ids": [f"{i:03}" for i in range(n)],
        "times": np.datetime64("2024-01-30T10:00:00") + np.arange(n) * np.timedelta64(5, "h"),
        "texts": [f"line, one\nline {i}" for i in range(n)],
    }
    if task == "regression":
        y = rng.normal(size=n)
        own = {"predictions": y, "std": abs(y), "quantiles": np.c_[y - 1, y + 1], "member_predictions": [y, -y]}
        return dr.Outputs(**own, labels=np.where(y > 1, np.nan, y + 0.1), **shared)
    if task == "binary":
        return dr.Outputs(probs=rng.random(n), predictions=np.arange(n) % 2, labels=np.arange(n) % 3 - 1, **shared)
    labels = [[*AWKWARD, None][i % 9] for i in range(n)]
    if task == "embedding":
        return dr.Outputs(labels=labels, **shared)
    members, votes = rng.normal(size=(2, n, 8)), rng.dirichlet(np.ones(8), n)
    own = {"logits": members[0], "member_logits": members, "soft_labels": votes, "classes": AWKWARD}
    return dr.Outputs(**own, labels=labels, **shared)


def assert_same(found, expected):
    assert found.fields().keys() == expected.fields().keys()
    assert sorted(found.classes) == sorted(expected.classes)
    found = align(found, expected).fields()
    for name, values in expected.fields().items():
        if name == "layers":
            np.testing.assert_allclose(found[name]["early"], values["early"], rtol=1e-14)
        elif name == "categories":
            assert dict(found[name]) == dict(values)
        elif np.asarray(values).dtype.kind == "f":
            np.testing.assert_allclose(found[name], values, rtol=1e-14, err_msg=name)
        else:
            np.testing.assert_array_equal(found[name], values, err_msg=name)


@pytest.fixture
def tiny_blocks(monkeypatch):
    for module in (_delimited, _from_arrays, _json_lines, _stream, _table, _workbook):
        monkeypatch.setattr(module, "BLOCK_CELLS", 400)
    monkeypatch.setattr(_stream, "PIECE_CELLS", 800)


@pytest.mark.parametrize("ending", FORMATS)
@pytest.mark.parametrize("task", ["multiclass", "binary", "regression", "embedding"])
def test_every_field_survives(tmp_path, task, ending):
    dr.write(example(task), tmp_path / f"a.{ending}")
    assert_same(dr.read(tmp_path / f"a.{ending}"), example(task))


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["npz", "safetensors", "csv", "parquet", "jsonl", "xlsx"])
@pytest.mark.parametrize("task", ["multiclass", "embedding"])
def test_shards_blocks_and_pieces_give_the_whole(tmp_path, tiny_blocks, task, ending):
    whole = example(task, 90)
    for number, rows in ((1, slice(0, 35)), (2, slice(35, 36)), (10, slice(36, 90))):
        dr.write(whole.take(rows), tmp_path / f"part-{number}.{ending}")
    (tmp_path / "_SUCCESS").touch()
    blocks = list(read_blocks(tmp_path, rows=8))
    assert max(map(len, blocks)) <= 8
    assert len({block.classes for block in blocks}) == 1
    last = blocks[-1].categories["label"]
    assert all(last[: len(block.categories["label"])] == block.categories["label"] for block in blocks)
    shipped = [block for piece in pickle.loads(pickle.dumps(pieces(tmp_path))) for block in piece.blocks()]
    for found in (concatenate(blocks), concatenate(shipped), dr.read(tmp_path / f"part-*.{ending}")):
        assert_same(found, whole)
    assert count_rows(tmp_path) == 90


def test_parquet_is_cut_between_row_groups_and_errors_count_from_the_top(tmp_path, tiny_blocks):
    scores = np.linspace(0, 1, 2000)
    scores[1500] = 7
    pq.write_table(pa.table({"prob": scores}), tmp_path / "a.parquet", row_group_size=500)
    parts = pieces(tmp_path / "a.parquet")
    assert [(part.start, part.rows) for part in parts] == [(0, 500), (500, 500), (1000, 500), (1500, 500)]
    for rows in (parts[3].blocks(), read_blocks(tmp_path / "a.parquet")):
        with refused(r"bad_value a\.parquet.*7.*row 1500"):
            list(rows)


def test_a_class_first_seen_late_is_still_a_class(tmp_path, tiny_blocks):
    write_table({"p": np.full(3000, 0.3), "label": ["spam"] * 2999 + ["ham"]}, tmp_path / "a.parquet")
    blocks = list(read_blocks(tmp_path / "a.parquet", score="p", positive="spam"))
    assert len(blocks) > 2
    assert blocks[0].classes == ("ham", "spam")
    assert blocks[-1].labels[-2:].tolist() == [1, 0]


def test_numbered_classes_mean_the_same_in_every_block(tmp_path, tiny_blocks):
    labels = np.r_[np.ones(500, int), 3]
    np.savez_compressed(tmp_path / "a.npz", logits=np.zeros((501, 3)), classes=["1", "2", "3"], labels=labels)
    assert concatenate(list(read_blocks(tmp_path / "a.npz"))).labels.tolist() == (labels - 1).tolist()


@pytest.mark.slow
@pytest.mark.parametrize("ending", TABLES)
@quick
@given(st.lists(st.text("ab=+-@'\",;\t|\n 1.é<", min_size=1, max_size=6).map(str.strip).filter(bool), min_size=1))
def test_text_stays_text(tmp_path, ending, texts):
    write_table({"row": list(range(len(texts))), "=name": texts}, tmp_path / f"a.{ending}")
    assert read_table(tmp_path / f"a.{ending}", text=True)["=name"].to_pylist() == texts


def test_no_spreadsheet_sees_a_formula(tmp_path):
    import openpyxl

    for name in ("a.csv", "a.xlsx"):
        write_table({"=a": ["=1+1", "-1"]}, tmp_path / name)
    assert (tmp_path / "a.csv").read_text("utf-8-sig").split() == ['"\'=a"', '"\'=1+1"', '"-1"']
    assert [cell.data_type for cell in openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"]] == ["s"] * 3


@pytest.mark.parametrize("ending", TABLES)
def test_blocks_are_appended(tmp_path, ending):
    with table_writer(tmp_path / f"a.{ending}") as append:
        append({"n": [1], "name": [None]})
        append({"n": [2], "name": ["b"]})
    assert read_table(tmp_path / f"a.{ending}").to_pydict() == {"n": [1, 2], "name": [None, "b"]}


@pytest.mark.slow
@quick
@given(st.integers(0, 999), st.sampled_from([";", "\t", "|"]), st.sampled_from(".,"), st.permutations(range(4)))
def test_spelling_and_column_order_never_matter(tmp_path, seed, separator, decimal, order):
    rng = np.random.default_rng(seed)
    expected = dr.Outputs(logits=rng.normal(size=(9, 3)).round(4), labels=rng.integers(3, size=9), classes=list("abc"))
    rows = [["label", "logit_a", "logit_b", "logit_c"]]
    rows += [[y, *map(str, z)] for y, z in zip(expected.label_names, expected.logits, strict=True)]
    text = "\r\n".join(separator.join(row[i].replace(".", decimal) for i in order) for row in rows)
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert_same(dr.read(tmp_path / "a.csv"), expected)
