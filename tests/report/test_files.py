import csv
import hashlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bayescycle.errors import InputError
from bayescycle.report.files import MANIFEST, file_hash, output_folder, write_csv


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != MANIFEST)
    return {file.relative_to(folder).as_posix(): file.read_text() for file in files}


def run(folder, files, error=None):
    with output_folder(folder) as draft:
        for name, text in files.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_text(text)
        if error:
            raise error


def test_tables_read_back_exactly(tmp_path):
    table = pd.DataFrame(
        {
            "gene": ["007", 'a,"b"\nc', "é"],
            "value": [-1 / 3, 1e-300, np.nan],
            "rank": pd.array([1, None, 3], "Int64"),
            "cycling": [True, False, True],
            "note": ["x", None, ""],
        }
    )
    write_csv([table[:1], table[1:]], tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        assert list(csv.reader(file)) == [
            list(table.columns),
            ["007", repr(-1 / 3), "1", "True", "x"],
            ['a,"b"\nc', "1e-300", "", "False", ""],
            ["é", "", "3", "True", ""],
        ]
    write_csv(table[:0], tmp_path / "t.csv")
    assert (
        file_hash(tmp_path / "t.csv")
        == hashlib.sha256(b"gene,value,rank,cycling,note\n").hexdigest()
    )


def test_no_text_is_a_live_formula(tmp_path):
    live, harmless = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =x", "\tx"], ["-1.5", "mt-Co1", "a=b"]
    write_csv(pd.DataFrame({"=name": live + harmless}), tmp_path / "t.csv")
    written = pd.read_csv(tmp_path / "t.csv")["'=name"]
    assert list(written) == [f"'{text}" for text in live] + harmless


def test_a_run_replaces_its_own_files_and_no_others(tmp_path):
    run(tmp_path, {"a": "1", "stale": "1", "old/x": "1", "figures/y": "1"})
    (tmp_path / "figures/mine").write_text("mine")
    run(tmp_path, {"a": "2"})
    assert contents(tmp_path) == {"a": "2", "figures/mine": "mine"}
    assert {path.name for path in tmp_path.iterdir()} == {MANIFEST, "a", "figures"}


@pytest.mark.parametrize("error", [InputError, KeyboardInterrupt])
def test_a_failed_run_changes_nothing(tmp_path, error):
    with pytest.raises(error):
        run(tmp_path / "out", {"a": "0"}, error)
    assert not (tmp_path / "out").exists()
    run(tmp_path, {"a": "1"})
    with pytest.raises(error):
        run(tmp_path, {"a": "2", "b": "2"}, error)
    assert contents(tmp_path) == {"a": "1"}


@pytest.mark.parametrize("step", range(4))
def test_an_interruption_between_renames_restores_the_earlier_results(tmp_path, monkeypatch, step):
    run(tmp_path, {"a": "1", "b": "1"})
    rename, steps = Path.rename, iter(range(99))

    def interrupted(source, target):
        if next(steps) == step:
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, {"a": "2", "c": "2"})
    assert contents(tmp_path) == {"a": "1", "b": "1"}
    run(tmp_path, {"c": "3"})
    assert contents(tmp_path) == {"c": "3"}


def test_a_users_file_or_edit_is_never_lost(tmp_path):
    run(tmp_path, {"a": "1"})
    (tmp_path / "b").write_text("mine")
    with pytest.raises(InputError, match=r"did not write.*'b'"):
        run(tmp_path, {"a": "2", "b": "2"})
    with pytest.raises(InputError, match="did not write"), output_folder(tmp_path, ["b"]):
        pytest.fail("the work began")
    (tmp_path / "a").write_text("annotated")
    with pytest.raises(InputError, match=r"edited.*'a'"):
        run(tmp_path, {"a": "2"})
    assert contents(tmp_path) == {"a": "annotated", "b": "mine"}


def test_a_manifest_cannot_reach_outside_its_folder(tmp_path):
    (tmp_path / "mine").write_text("mine")
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / MANIFEST).write_text(
        json.dumps({"../mine": [file_hash(tmp_path / "mine")]})
    )
    run(tmp_path / "out", {"a": "1"})
    assert contents(tmp_path) == {"mine": "mine", "out/a": "1"}


def test_a_second_run_into_a_folder_stops_and_spares_the_first(tmp_path):
    with output_folder(tmp_path) as draft:
        (draft / "a").write_text("first")
        command = [sys.executable, "-m", "bayescycle", "demo", "--out", tmp_path]
        second = subprocess.run(command, capture_output=True, text=True)
    assert second.returncode == 2
    (message,) = second.stderr.splitlines()
    assert "Another run is writing to" in message
    assert contents(tmp_path) == {"a": "first"}


def test_a_killed_run_leaves_no_lock_or_draft_in_the_way(tmp_path):
    script = (
        "import os, sys; from bayescycle.report.files import output_folder\n"
        "with output_folder(sys.argv[1]) as draft: (draft / 'a').touch(); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 9
    run(tmp_path, {"b": "1"})
    assert {path.name for path in tmp_path.iterdir()} == {MANIFEST, "b"}
