import json

import numpy as np
import pandas as pd
import pytest
from refusals import was_refused

import deadreckon as dr


@pytest.fixture
def scores():
    rng = np.random.default_rng(0)
    values = np.clip(rng.normal(size=(12, 1)) + rng.normal(size=(12, 30)), 0, 1).round(1)
    names = pd.Index([f"m{i}" for i in range(12)], name="model")
    return pd.DataFrame(values, names, [f"q{i}" for i in range(30)])


@pytest.fixture
def run(cli):
    def result(*arguments):
        done = cli("condense", *arguments, "--items", 5, "--json")
        assert done.code == 0, done.err
        return json.loads(done.out) | {"source": ""}

    return result


SAVED = {
    "shuffled.csv": lambda t, p: t.iloc[::-1, ::-1].to_csv(p),
    "german.csv": lambda t, p: p.write_text("Ergebnisse\n\n" + t.to_csv(sep=";", decimal=","), encoding="utf-8-sig"),
    "turned.csv": lambda t, p: t.T.rename_axis("Task ID").to_csv(p),
    "long.parquet": lambda t, p: t.reset_index().melt("model", var_name="item", value_name="score").to_parquet(p),
    "unnamed.xlsx": lambda t, p: t.rename_axis(None).to_excel(p),
    "percent.tsv": lambda t, p: t.map("{:.0%}".format).to_csv(p, sep="\t"),
    "summed.csv": lambda t, p: pd.concat([t, t.mean().to_frame("Average").T]).assign(Total=99).to_csv(p),
}


@pytest.mark.parametrize("name", SAVED)
def test_tables_as_people_save_them(name, scores, run, tmp_path):
    scores.to_csv(tmp_path / "clean.csv")
    SAVED[name](scores, tmp_path / name)
    assert run(tmp_path / name) == run(tmp_path / "clean.csv")


def test_words_and_other_scales(scores, run, tmp_path):
    passed = scores > 0.5
    passed.astype(int).to_csv(tmp_path / "a.csv")
    passed.map(lambda yes: "Pass" if yes else "FAIL").to_csv(tmp_path / "b.csv")
    (100 * passed).to_csv(tmp_path / "c.csv")
    assert run(tmp_path / "a.csv") == run(tmp_path / "b.csv") == run(tmp_path / "c.csv", "--out-of", 100)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.assign(q3=t.q3.mask(t.index == "m2")), "missing 'm2'.*'q3'"),
        (lambda t: t.assign(size=70), "bad_value --out-of"),
        (lambda t: t.rename(index={"m1": "m0"}), "bad_value 'm0'"),
        (lambda t: t.T, "ambiguous --rows"),
        (lambda t: t.assign(q3="soon"), "bad_value"),
    ],
)
def test_faults_are_named(spoil, message, scores, cli, tmp_path):
    spoil(scores).to_csv(tmp_path / "s.csv")
    done = cli("condense", tmp_path / "s.csv", "--items", 5)
    assert done.code == 2
    assert was_refused(done, message), done.err


@pytest.mark.slow
def test_a_new_model_needs_only_the_chosen_items(scores, cli, run, tmp_path):
    scores = scores.add_prefix("=<b>")
    scores[:-1].to_csv(known := tmp_path / "known.csv")
    assert cli("condense", known, "--items", 5, "--out", tmp_path).code == 0
    assert "<b>q" not in (tmp_path / "report.html").read_text()
    items = [name.removeprefix("'") for name in pd.read_csv(tmp_path / "items.csv")["item"] if name[0] == "'"]
    scores[-1:][items].to_csv(tmp_path / "few.csv")
    scores[-1:].to_csv(tmp_path / "all.csv")
    [new] = run(known, "--new", tmp_path / "few.csv")["new"]
    assert [new] == run(known, "--new", tmp_path / "all.csv")["new"]
    assert new["score"]["value"] == pytest.approx(scores.iloc[-1].mean(), abs=0.15)
    scores[-1:][items[1:]].to_csv(tmp_path / "few.csv")
    assert items[0] in cli("condense", known, "--items", 5, "--new", tmp_path / "few.csv").err


def test_files_of_outputs_are_matched_by_id_and_class(run, tmp_path):
    rng = np.random.default_rng(0)
    labels, files, accuracies = rng.integers(3, size=60), [tmp_path / f"m{i}.npz" for i in range(10)], []
    for skill, file in enumerate(files):
        logits, order = skill / 3 * np.eye(3)[labels] + rng.normal(size=(60, 3)), rng.permutation(3)
        names = np.array(list("abc"))
        outputs = dr.Outputs(logits=logits[:, order], classes=names[order], labels=names[labels], ids=range(60))
        dr.write(outputs.take(rng.permutation(60)), file)
        accuracies.append(np.mean(logits.argmax(axis=1) == labels))
    result = run(*files, "--new", files[4])
    assert [model["score"] for model in result["models"]] == pytest.approx(accuracies)
    assert result["new"][0]["among_known"]


def test_a_new_table_on_another_scale_is_refused(scores, cli, tmp_path):
    (100 * scores[:-1]).to_csv(tmp_path / "known.csv")
    scores[-1:].to_csv(tmp_path / "new.csv")
    done = cli("condense", tmp_path / "known.csv", "--items", 5, "--out-of", 100, "--new", tmp_path / "new.csv")
    assert was_refused(done, "mismatch new.csv")


def test_a_column_can_be_ignored(scores, run, tmp_path):
    scores.to_csv(tmp_path / "clean.csv")
    scores.assign(Size=0.5).to_csv(tmp_path / "sized.csv")
    assert run(tmp_path / "sized.csv", "--ignore", "size") == run(tmp_path / "clean.csv")


@pytest.mark.slow
@pytest.mark.parametrize(("label", "options"), [("label", []), ("answer key", ["--label", "answer key"])])
def test_a_folder_holds_one_table_of_outputs_a_model(label, options, run, tmp_path):
    rng = np.random.default_rng(0)
    labels, accuracies = rng.integers(2, size=40), []
    for skill in range(5):
        p = (0.1 * skill * labels + 0.6 * rng.random(40)).round(3)
        pd.DataFrame({"prob_0": 1 - p, "prob_1": p, label: labels}).to_csv(tmp_path / f"m{skill}.csv", index=False)
        accuracies.append(np.mean((p > 0.5) == labels))
    for source in (tmp_path, tmp_path / "*.csv"):
        assert [model["score"] for model in run(source, *options)["models"]] == pytest.approx(accuracies)
