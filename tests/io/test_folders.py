"""A folder gives its live rows, each once, with the columns that its paths hold."""

import os

import deltalake
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from synthetic import classifier

import deadreckon as dr
from deadreckon.outputs import align

TABLE = pa.table({"prob": np.arange(6) / 8, "label": [0, 1] * 3, "date": ["2024-01-31"] * 3 + ["2024-02-01"] * 3})


@pytest.mark.parametrize("pattern", ["", "*", "**/*.parquet", "*/*/*", "**"])
def test_partitions_are_restored_and_hidden_files_passed_over(tmp_path, pattern):
    root = tmp_path / "lr=0.1"
    pq.write_to_dataset(TABLE, root, ["date", "label"])
    (root / "_SUCCESS").touch()
    pq.write_to_dataset(TABLE, root / "_temporary" / "0")
    outputs = dr.read(root / pattern)
    order = np.argsort(outputs.probs[:, 1])
    assert outputs.labels[order].tolist() == [0, 1] * 3 and outputs.features is None
    assert outputs.times[order].astype("datetime64[D]").astype(str).tolist() == TABLE["date"].to_pylist()


@pytest.mark.parametrize("pattern", ["", "**/*.parquet"])
def test_a_delta_table_gives_its_live_rows(tmp_path, pattern):
    for table in (TABLE, TABLE.slice(2)):
        deltalake.write_deltalake(tmp_path / "a b", table, mode="overwrite", partition_by=["date"])
    outputs = dr.read(tmp_path / "a b" / pattern)
    assert sorted(outputs.probs[:, 1]) == TABLE["prob"].to_pylist()[2:] and outputs.times is not None


@pytest.mark.skipif(os.geteuid() == 0, reason="root can list any folder")
@pytest.mark.parametrize("pattern", ["", "*/*.parquet"])
def test_a_subfolder_that_cannot_be_listed_is_an_error(tmp_path, pattern):
    pq.write_to_dataset(TABLE, tmp_path, ["label"])
    (tmp_path / "label=1").chmod(0)
    with pytest.raises(OSError, match="label=1"):
        dr.read(tmp_path / pattern)


def test_overlapping_exports_count_once_by_id_and_are_named_without(tmp_path):
    rows = classifier(300).replace(embeddings=None)
    for name, outputs in (("ids", rows.replace(ids=np.arange(300))), ("none", rows)):
        dr.write(outputs.take(slice(200)), tmp_path / name / "1.csv")
        dr.write(outputs.take(slice(100, None)).replace(labels=None), tmp_path / name / "2.csv")
    outputs = dr.io.read_sampled(tmp_path / "ids").outputs
    assert (outputs.ids.astype(int).tolist(), outputs.labelled.sum()) == (list(range(300)), 200)
    with pytest.warns(match="share runs of rows"):
        assert "share runs" in dr.read(tmp_path / "none").notes[-1]


def test_ids_that_only_number_each_files_rows_drop_nothing(tmp_path):
    for seed in range(2):
        probs = np.random.default_rng(seed).random(100).round(1)
        dr.write(dr.Outputs(probs=probs, ids=np.arange(100)), tmp_path / f"{seed}.csv")
    assert len(dr.read(tmp_path)) == 200


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "txt": lambda frame, path: frame.to_csv(path, sep=";", decimal=","),
    "tsv.gz": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
}


@pytest.mark.slow
@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    seed=st.integers(0, 2**32),
    ending=st.sampled_from(list(WRITERS)),
    prefix=st.sampled_from(["prob_", "y_pred_proba_", ".pred_"]),
    classes=st.sampled_from([("no", "yes"), ("0", "1", "2"), ("tea", "café", "ale")]),
    shards=st.integers(1, 3),
)
def test_a_table_is_the_same_in_every_format_sharding_and_column_order(
    tmp_path_factory, seed, ending, prefix, classes, shards
):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("table")
    probs = rng.multinomial(10_000, np.ones(len(classes)) / len(classes), 60) / 10_000
    labels = np.where(rng.random(60) < 0.2, None, rng.choice(classes, 60))
    inputs = {"age": np.where(rng.random(60) < 0.2, np.nan, rng.normal(40, 9, 60).round(3))}
    inputs["shop"] = rng.choice(["Oslo", "a, b", 'the "one"'], 60)
    times = np.datetime64("2024-01-01T00:00:00") + rng.integers(10**7, size=60)
    ids = [f"r{n}" for n in range(60)]
    expected = dr.Outputs(probs=probs, classes=classes, labels=labels, features=inputs, times=times, ids=ids)
    scores = {prefix + name: probs[:, at] for at, name in enumerate(classes)}
    frame = pd.DataFrame({"label": labels, "id": ids, "time": times, **scores, **inputs})
    for at, rows in enumerate(np.array_split(np.arange(60), shards)):
        WRITERS[ending](frame.iloc[rows, rng.permutation(frame.shape[1])], folder / f"{at}.{ending}")
    found = dr.read(folder / f"*.{ending}")
    assert set(found.classes) == set(classes) and set(found.feature_names) == set(inputs)
    found = align(found, expected)
    for name in ("probs", "features"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name))
    for name in ("labels", "times", "ids"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))
