import pytest
from refusals import was_refused

COMMANDS = [
    ("attribute {} other.npz --out {}", "scores.csv", False),
    ("attribute other.npz {} --out {}", "label-errors.csv", False),
    ("condense {} --out {}", "items.csv", False),
    ("condense other.csv --new {} --out {}", "flags.csv", False),
    ("select {} --budget 1 --out {}", "pool.csv", True),
    ("select other.npz --like {} --budget 1 --out {}", "target.csv", True),
    ("embeddings fit {} --out {}", "reference.csv", True),
    ("embeddings search other.npz {} --out {}", "queries.csv", True),
    ("embeddings search other.npz other.npz --calibrate {} --out {}", "labelled.csv", True),
]


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


@pytest.mark.slow
@pytest.mark.parametrize(("command", "name", "to_file"), COMMANDS)
def test_an_input_is_known_however_it_is_spelled(command, name, to_file, cli, data):
    (data / name).write_text("old")
    for source in (f"data/{name}", "data", "data/*.csv", "~/data"):
        for folder in ("data", "~/data", "absent/../data"):
            done = cli(*command.format(source, f"{folder}/{name}" if to_file else folder).split())
            assert was_refused(done, "would_overwrite --out"), (source, folder)
    assert (data / name).read_text() == "old"


@pytest.mark.parametrize(("command", "name", "to_file"), COMMANDS)
def test_a_result_does_not_become_a_shard_of_its_input(command, name, to_file, cli, data):
    (data / "part-1.csv").write_text("old")
    for source in ("data", "data/*.csv"):
        done = cli(*command.format(source, f"data/{name}" if to_file else "data").split())
        assert was_refused(done, "would_overwrite")


@pytest.mark.parametrize("command", ["compare {}", "embeddings evaluate other.npz --head {}"])
def test_a_report_does_not_replace_an_input(command, cli, data):
    (data / "report.json").write_text("old")
    assert "also an input" in cli(*command.format("data/report.json").split(), "--out", "data").err


@pytest.mark.parametrize("command", ["audit a.npz", "monitor a.npz b.npz", "compare a.npz", "condense a.csv"])
def test_a_file_in_the_way_of_a_report_is_named_before_any_work(command, cli, data):
    (data / "report").write_text("old")
    assert "data/report is a file" in cli(*command.split(), "--out", "data/report").err
