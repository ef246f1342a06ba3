"""A file as people save it gives the clean file's result, or a message that names the cause."""

import datetime
import gzip
import io
import json
import uuid

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import safetensors.numpy
from refusals import refused

import deadreckon as dr
from deadreckon.io._table import read_table
from deadreckon.outputs import align

CLEAN = "label,prob_café,prob_tea,age\ncafé,0.75,0.25,1200.5\ntea,0.4,0.6,\ntea,0.1,0.9,3\n"
SAME = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "title": "Export, March\n\n" + CLEAN,
    "padded title": "Export,,,\n,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "index": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.split())),
    "case and spaces": CLEAN.replace("label,prob_c", " Label ,Prob C").replace("\ntea,", "\n TEA ,"),
    "decomposed accent": CLEAN.replace("\ncafé", "\ncafe\u0301"),
    "percentages": "label,prob_café,prob_tea,age\ncafé,75%,25 %,1200.5\ntea,40%,60%,N/A\ntea,10%,90%,3\n",
    "thousands": CLEAN.replace("1200.5", '"1,200.5"'),
    "reordered": "age,prob_tea,label,prob_café\n1200.5,0.25,café,0.75\n,0.6,tea,0.4\n3,0.9,tea,0.1\n",
    "joined files": CLEAN.replace("\ntea,0.1", "\n\ufeff" + CLEAN.split()[0] + "\ntea,0.1"),
    "full stop": CLEAN.replace("\ntea,0.4", "\ntea.,0.4"),
    "positions": CLEAN.replace("\ncafé", "\n0.0").replace("\ntea", "\n1.0"),
}


@pytest.fixture
def read(tmp_path):
    def from_text(text, name="a [1].csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return dr.read(tmp_path / name, **options)

    return from_text


def assert_clean(outputs):
    outputs = align(outputs, dr.Outputs(probs=[0.5], classes=["café", "tea"]))
    np.testing.assert_allclose(outputs.probs, [[0.75, 0.25], [0.4, 0.6], [0.1, 0.9]])
    np.testing.assert_array_equal(outputs.features, [[1200.5], [np.nan], [3]])
    assert outputs.labels.tolist() == [0, 1, 1]


@pytest.mark.parametrize("variant", SAME)
def test_variant_gives_the_clean_result(read, variant):
    assert_clean(read(SAME[variant]))


def test_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    book.active.append(["From the March run"])
    sheet = book.create_sheet("Scores")
    rows = [["Export"], [], CLEAN.split()[0].split(","), ["café", 0.75, 0.25, 1200.5], ["tea", 0.4, 0.6]]
    for row in [*rows, ["tea", 0.1, 0.9, 3]]:
        sheet.append([None, *row])
    book.save(tmp_path / "a.xlsx")
    with pytest.warns(match="only 'Scores' is read"):
        assert_clean(dr.read(tmp_path / "a.xlsx"))


def test_json_lines_with_nested_scores_and_absent_keys(read):
    rows = [("café", 0.75, {"age": 1200.5}), ("tea", 0.4, {}), ("tea", 0.1, {"age": 3})]
    lines = [json.dumps({"label": y, "probs": {"café": p, "tea": 1 - p}, **more}) for y, p, more in rows]
    assert_clean(read("\ufeff" + "\r\n\r\n".join(lines), "a.jsonl"))


def test_parquet_from_pandas_with_an_index_and_categories(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN, "utf-8")
    pd.read_csv(tmp_path / "a.csv").astype({"label": "category"}).set_axis([7, 3, 4]).to_parquet(tmp_path / "a.parquet")
    assert_clean(dr.read(tmp_path / "a.parquet"))


@pytest.mark.parametrize(
    ("no", "yes", "options"),
    [
        *(
            (no, yes, {})
            for no, yes in [("0", "1"), ("0.0", "1.0"), ("False", "TRUE"), ("No", "yes"), ("f", "t"), ("-1", "1")]
        ),
        ("ham", "spam", {"positive": "Spam"}),
        ("1", "0", {"positive": "0"}),
        ("1", "2", {"positive": "2"}),
    ],
)
def test_one_score_column(read, no, yes, options):
    labelled = read(f"y,p\n{yes},0.9\n{no},0.2\n,0.6\nNA,0.5\n", label="y", score="p", **options)
    assert labelled.labels.tolist() == [1, 0, -2, -2]
    unlabelled = align(read("p\n0.9\n", label="y", score="p", **options), labelled)
    assert unlabelled.labels is None
    np.testing.assert_allclose(unlabelled.probs, [[0.1, 0.9]])


def test_a_lone_class_column_is_matched_by_name(read):
    reference = dr.Outputs(probs=[[0.5, 0.5]], classes=["spam", "ham"])
    np.testing.assert_allclose(align(read("prob_spam\n0.9\n"), reference).probs, [[0.9, 0.1]])


def test_numbered_columns_are_put_in_order(read):
    assert read("prob_1,prob_0,label\n0.9,0.1,True\n").probs.tolist() == [[0.1, 0.9]]


@pytest.mark.parametrize("labels", [(1, 2), (1, 10)])
def test_class_numbers_whose_zeros_a_spreadsheet_dropped(read, labels):
    outputs = read("label,prob_01,prob_02,prob_10\n" + "".join(f"{label},0.8,0.1,0.1\n" for label in labels))
    assert outputs.label_names.tolist() == [f"{label:02}" for label in labels]


def test_a_label_that_the_model_lacks_is_named(read):
    with pytest.warns(match="lacks the labels 'juice'"):
        assert read(CLEAN + "juice,0.5,0.5,1\n").labels[-1] == -1


def test_groups_ignored_columns_and_identifiers(read):
    rows = "".join(f"0.5,{'fm'[i % 2]},{i},u{i},0{i % 3}\n" for i in range(200))
    with pytest.warns(match="not used as features.*'user'"):
        outputs = read("prob,Sex,n,user,zip\n" + rows, group="sex", ignore=["N", "absent"])
    assert dict(outputs.categories) == {"Sex": ("f", "m"), "zip": ("00", "01", "02")}
    assert outputs.feature_names == ("Sex", "zip")
    assert outputs.groups[:2].tolist() == ["f", "m"]


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-02-01", "2024-02-13T00:00:00"),
        ("2024-02-01T01:00:00+01:00", "2024-02-13 00:00:00Z"),
        ("01/02/2024", "13/02/2024"),
        ("2/1/24 12:00 AM", "2/13/24 12:00 AM"),
        ("01.02.2024", "13.02.2024"),
        ("1 Feb 2024", '"February 13, 2024"'),
        ("2024/02/01", "2024/2/13"),
        ("Thu 01/02/2024", "Tue 13/02/2024"),
        ("00:00 01/02/2024", "00:00 13/02/2024"),
        ("01. 02. 2024", "13. 02. 2024"),
        ("2024-02-01 01:00 UTC+1", "Mon Feb 12 2024 19:00:00 GMT-0500 (Eastern Standard Time)"),
        ("202402010000", "20240213000000"),
        ("202402", "20240213"),
        ("45323", "45335.0"),
        ("20240201", "20240213"),
        ("1706745600", "1707782400000"),
    ],
)
def test_date_spellings(read, cells):
    times = read("prob,when\n" + "".join(f"0.5,{cell}\n" for cell in cells), time="when").times
    assert times.tolist() == [datetime.datetime(2024, 2, 1), datetime.datetime(2024, 2, 13)]


@pytest.mark.parametrize("separator", ";\t|")
@pytest.mark.parametrize("title", ["", "March\n"])
def test_a_decimal_comma_in_every_cell(read, separator, title):
    outputs = read(title + ("label;prediction\n" + "1,5;2,25\n" * 30).replace(";", separator))
    assert (len(outputs), outputs.labels[0], outputs.predictions[0]) == (30, 1.5, 2.25)


@pytest.mark.parametrize(
    "text",
    [
        "prob,date,time\n0.5,13/02/2024,14:30\n",
        "prob,Time,Date\n0.5,2:30 PM,2024-02-13\n",
        "prob,date,time\n0.5,2024-02-13,2024-02-13 14:30\n",
        "prob,time,date\n0.5,0.03,2024-02-13 14:30\n",
    ],
)
def test_a_date_and_a_time_in_two_columns(read, text):
    assert read(text).times[0] == np.datetime64("2024-02-13T14:30")


def test_brackets_do_not_make_a_category_a_list(read):
    with pytest.warns(match="identifiers: 'tags'"):
        outputs = read('prob,colour,age,tags\n0.5,[red],"[0, 10)","[1, 2]"\n0.5,[blue],"[10, 20)",[]\n')
    assert outputs.feature_names == ("colour", "age")


def test_arrays_that_pandas_wrote_to_csv(read):
    text = pd.DataFrame({"probs": list(np.array([[1e-5, 1 - 1e-5], [1.0, 0.0]]))}).to_csv()
    np.testing.assert_allclose(read(text).probs, [[1e-5, 1 - 1e-5], [1, 0]])


def test_a_misspelled_column_to_ignore_is_reported(read):
    with pytest.warns(match="'incme' for --ignore. Is it 'income'"):
        read("prob,income\n0.5,3\n", ignore="incme")


@pytest.mark.slow
def test_flags_settle_what_is_ambiguous(read):
    assert read("prob,date\n0.5,01/02/2024\n", dates="month-first").times[0] == np.datetime64("2024-01-02")
    assert [read("prediction;n\n1,234;1\n", decimal=mark).predictions[0] for mark in ",."] == [1.234, 1234]
    assert read("prediction;n\n950;1\n12.000;1\n", decimal=",").predictions.tolist() == [950, 12000]
    assert read("prob;n\n0,5;1.234\n").features[0, 0] == 1234
    assert read("prob,time\n0.5,0.03\n").feature_names == ("time",)


MANY = "".join(f"0.5,{i}.5\n" for i in range(50))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "empty"),
        ("label,prob\n", {}, "no rows"),
        ("a,b\n1,2\n", {}, "no model output.*--score"),
        ("a,b\n1,2\n", {"score": "c"}, "no column 'c' for --score"),
        ("cat,0.25,0.75\ndog,0.5,0.5\n", {}, "looks like data"),
        (CLEAN.encode("cp1252"), {}, "UTF-8"),
        (CLEAN.encode("utf-16"), {}, "UTF-8"),
        (CLEAN + "tea,0.5\n", {}, "'tea,0.5' has 2 cells"),
        (CLEAN + "tea,0,5,0,5,1\n" * 9, {}, "cells"),
        ('prob,note\n0.5,"a\n0.4,b\n0.3,c\n', {}, "quote"),
        ('prob,note\n0.9,z\n0.5,"a\n0.4,b\n0.3,c"\n0.2,d\n', {}, "quote before 'a' joins 3 rows"),
        ('prob,note,n\r\n0.9,z,1\r\n0.5,"a,2\r\n0.4,b",3\r\n0.2,d,4\r\n', {}, "quote before 'a' joins 2 rows"),
        ('note;prob\nz;0,9\n"a;0,5\nb 5";0,4\nd;0,2\n', {}, "quote before 'a' joins 2 rows"),
        (f"```csv\n{CLEAN}```\n", {}, "Markdown code fence"),
        ("p_a,p_b\n" + "0.25,0.75\n" * 50 + "0.5?,0.5\n", {}, "'p_a' is '0.5.' in row 50"),
        ("prob,prob\n0.5,0.5\n", {}, "repeats 'prob'"),
        (CLEAN + "tea,,0.5,1\n", {}, "'prob_café' is empty in row 3"),
        (CLEAN + "tea,0.2,0.5,1\n", {}, "sums to 0.7 in row 3"),
        ("prob\n75\n", {}, "divide by 100"),
        ("prob,x\n" + MANY + "0.5,12kg\n", {}, "'x' is '12kg' in row 50.*--ignore"),
        ("prediction;n\n1,234;1\n", {}, "--decimal"),
        ("prediction;n\n950;1\n1.234;1\n12.000;1\n", {}, "'12.000' in row 2.*--decimal"),
        ("id,prediction\n" + "a,1.5\n" * 8 + "Total,12\n", {}, "row of totals"),
        ("prob,date\n0.5,24-01-15\n0.5,24-02-03\n0.5,24-03-30\n", {}, "order is unclear"),
        ("prob,date\n0.5,01/02/2024\n", {}, "--dates day-first"),
        ("prob,date\n0.5,13/02/2024\n0.5,02/14/2024\n", {}, "'02/14/2024' in row 1"),
        ("prob,label\n0.5,ham\n0.5,spam\n", {}, "--positive"),
        ("prob,label\n0.5,a\n0.5,b\n0.5,c\n", {}, "fits two classes"),
        ("label,prob\n" + "0,0.25\n1,0.5\n" * 4 + "Total,\n", {}, "row of totals"),
        ("label,prob\n" + "0,0.25\n1,0.5\n" * 4 + ",3\n", {}, "row of totals"),
        ("label,prob\n" + "0,0.25\n1,0.75\n" * 4 + "Average,0.5\n", {}, "row of totals"),
        ("prediction,prob\n" + "0,0.8\n1,0.2\n" * 9, {}, "--positive"),
        ("label,prob_0,prob_1\n1,0.5,0.5\n2,0.5,0.5\n", {}, "from 1 to 2"),
        ("label,prob_0,prob_1\ncat,0.5,0.5\n", {}, "'cat' are not among"),
        ('probs,n\n"[0.5, 0.5]",1\n[1.0],2\n', {}, "row 1.*same length"),
    ],
)
def test_refusal_names_the_file_and_the_cause(read, text, options, message):
    with pytest.raises(dr.InputError, match=rf"a \[1\]\.csv: .*{message}"):
        read(text, **options)


def test_a_text_of_several_lines_is_one_cell(read):
    letter = "Hello\nthanks, Bob"
    assert read(f'prob,text\n0.5,"{letter}"\n0.4,b\n').texts.tolist() == [letter, "b"]


def test_stray_quotes_in_a_table_without_numbers(tmp_path):
    (tmp_path / "a.csv").write_text('text,label\nhi,ham\n"win now,spam\nsee you,ham\n"free,spam\nbye,ham\n')
    with refused("bad_file 3"):
        read_table(tmp_path / "a.csv")


def test_score_table_keeps_its_unnamed_column_of_names(tmp_path):
    (tmp_path / "a.csv").write_text(";q1;q2;q3\nbig;1;0,5;True\nsmall;0;;false\n")
    expected = {"index": ["big", "small"], "q1": [1, 0], "q2": [0.5, None], "q3": [True, False]}
    assert read_table(tmp_path / "a.csv").to_pydict() == expected


def test_arrays_as_other_programs_save_them(tmp_path):
    logits = np.arange(6.0).reshape(3, 2)
    np.savez(tmp_path / "a.npz", logits=np.asfortranarray(logits.astype(">f4")), classes=[b"a", b"b"], loss=0.1)
    with pytest.warns(match="not used.*'loss'"):
        assert dr.read(tmp_path / "a.npz").logits.tolist() == logits.tolist()
    halves = (logits.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    data = safetensors.numpy.save({"logits": halves}, {"classes": '["a", "b"]'})
    size = int.from_bytes(data[:8], "little")
    header = data[8 : 8 + size].replace(b'"U16"', b'"BF16"')
    (tmp_path / "a.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + data[8 + size :])
    outputs = dr.read(tmp_path / "a.safetensors")
    assert (outputs.logits.tolist(), outputs.classes) == (logits.tolist(), ("a", "b"))


def test_group_and_ignore_apply_to_the_features_of_arrays(tmp_path):
    dr.write(dr.Outputs(probs=[0.1, 0.9], features={"sex": ["m", "f"], "n": [1, 2]}), tmp_path / "a.npz")
    outputs = dr.read(tmp_path / "a.npz", group="sex", ignore="n")
    assert (outputs.groups.tolist(), outputs.feature_names) == (["m", "f"], ("sex",))


@pytest.mark.slow
def test_shards_must_agree(read, tmp_path):
    read("prob,x\n0.5,1\n", "1.csv")
    read("prob,label,x\n0.5,1,1\n", "2.csv")
    assert dr.read(tmp_path).labels.tolist() == [-2, 1]
    read("prob\n0.5\n", "3.csv")
    with refused(r"missing 3\.csv.*'x'"):
        dr.read(tmp_path)


def test_each_shard_keeps_its_own_decimal_mark(read, tmp_path):
    read("prediction;n\n2,5;1\n", "1.csv")
    read("prediction;n\n1.234;1\n", "2.csv")
    assert dr.read(tmp_path).predictions.tolist() == [2.5, 1.234]


def workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_a_typed_number_is_never_parsed_again(tmp_path, options):
    path = workbook(tmp_path / "a.xlsx", [["prediction", "a", "b"], [1.101, "1,5", "1,5"], [2.202, "2,5", 3.303]])
    outputs = dr.read(path, **options)
    assert (outputs.predictions.tolist(), outputs.features.tolist()) == ([1.101, 2.202], [[1.5, 1.5], [2.5, 3.303]])


def test_failed_formulas_are_gaps_and_unsaved_ones_are_refused(tmp_path):
    with pytest.warns(match="#DIV/0!.*1 in 'x'"):
        outputs = dr.read(workbook(tmp_path / "a.xlsx", [["prob", "x"], [0.5, "#DIV/0!"], [0.5, 2]]))
    assert not outputs.categories and np.isnan(outputs.features[0, 0]) and "#DIV/0!" in outputs.notes[1]
    with refused("bad_file B3"):
        dr.read(workbook(tmp_path / "a.xlsx", [["prob", "label"], [0.5, 1], [0.5, "=1-B2"]]))


def test_other_spellings_of_a_file(read, tmp_path):
    assert_clean(read(gzip.compress(CLEAN.encode()), "UP.CSV.GZ"))
    rows = pd.read_csv(io.StringIO(CLEAN))
    assert_clean(read(rows.to_json(orient="records", indent=2), "a.json"))
    assert_clean(read(f"```json\n{rows.to_json(orient='records', lines=True)}```", "a.jsonl"))
    table = "".join(
        f"| {line.replace(',', ' | ')} |\n" for line in CLEAN.replace("age", "age\n---,---,---,---").split()
    )
    assert_clean(read(table, "a.txt"))
    assert read('prob,text\n0.5,"say \\"hi\\", Bob"\n0.4,b\n').texts.tolist() == ['say "hi", Bob', "b"]
    assert read('prob,text\n0.5,"C:\\"\n0.4,a\\b\n').texts.tolist() == ["C:\\", "a\\b"]
    np.save(tmp_path / "test_logits.npy", np.eye(3))
    assert dr.read(tmp_path / "test_logits.npy").logits.tolist() == np.eye(3).tolist()
    np.save(tmp_path / "a.npy", 2 * np.eye(3))
    with refused("ambiguous"):
        dr.read(tmp_path / "a.npy")


def test_the_newer_types_of_parquet(tmp_path):
    ids = [uuid.UUID(int=n) for n in range(2)]
    columns = {
        "logits": pa.FixedShapeTensorArray.from_numpy_ndarray(np.eye(2)),
        "id": pa.array([one.bytes for one in ids], pa.uuid()),
        "shop": pa.array(["a", "b"], pa.string_view()),
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    outputs = dr.read(tmp_path / "a.parquet")
    assert (outputs.logits.tolist(), outputs.ids.tolist()) == (np.eye(2).tolist(), list(map(str, ids)))
    assert outputs.categories["shop"] == ("a", "b")


def test_a_line_of_text_past_the_limit_is_refused(tmp_path):
    (tmp_path / "a.txt").write_text("short\n" + "a" * (4 * 2**20 + 10) + "\n")
    with refused("too_large line 2"):
        list(dr.io.PoolFile(tmp_path / "a.txt", None, {}).blocks())
