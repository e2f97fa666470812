import csv
import errno
import hashlib
import json
import os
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


@pytest.mark.parametrize("step", range(5))
def test_the_next_run_restores_what_a_run_was_moving_when_killed(tmp_path, step):
    run(tmp_path, {"a": "1", "sub/b": "1"})
    script = f"""
import os, sys
from bayescycle.report.files import output_folder
moves = iter(range(99))
with output_folder(sys.argv[1]) as draft:
    (draft / "a").write_text("2"), (draft / "c").write_text("2")
    sys.addaudithook(lambda name, _: name == "os.rename" and next(moves) == {step} and os._exit(9))
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 9
    with pytest.raises(InputError, match="bad input"):
        run(tmp_path, {}, InputError("bad input"))
    assert contents(tmp_path) == {"a": "1", "sub/b": "1"}


def test_a_draft_cannot_move_files_through_a_link(tmp_path):
    work = tmp_path / "out/.bayescycle-draft-1"
    work.mkdir(parents=True)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/secret").write_text("mine")
    (work / "old").symlink_to(tmp_path / "mine")
    (work / MANIFEST).write_text("{}")
    run(tmp_path / "out", {"a": "1"})
    assert contents(tmp_path) == {"mine/secret": "mine", "out/a": "1"}


def test_a_disk_that_fills_at_any_step_leaves_the_earlier_results(tmp_path, monkeypatch):
    earlier, later = {"a": "1", "sub/b": "1"}, {"a": "2", "other/c": "2"}
    run(tmp_path, earlier)
    countdown = 0

    def failing_once(call):
        def limited(*arguments, **options):
            nonlocal countdown
            countdown -= 1
            if countdown == 0:
                raise OSError(errno.ENOSPC, "No space left on device")
            return call(*arguments, **options)

        return limited

    for owner, name in [(os, "fsync"), (Path, "write_text"), (Path, "rename"), (Path, "replace")]:
        monkeypatch.setattr(owner, name, failing_once(getattr(owner, name)))
    for step in range(1, 99):
        countdown = step
        try:
            run(tmp_path, later)
            break
        except OSError:
            assert contents(tmp_path) == earlier
            assert {path.name for path in tmp_path.iterdir()} == {MANIFEST, "a", "sub"}
    assert step > 10
    assert contents(tmp_path) == later


def test_of_many_runs_at_once_each_publishes_whole_or_is_refused(tmp_path):
    script = """
import os, sys, time
from pathlib import Path
from bayescycle.errors import InputError
from bayescycle.report.files import output_folder
folder, done = Path(sys.argv[1]), 0
print(flush=True), input()
while done < 20:
    try:
        with output_folder(folder) as draft:
            assert len({path.read_text() for path in folder.glob("*.txt")}) <= 1
            for name in "abc":
                (draft / f"{name}.txt").write_text(f"{os.getpid()} {done}")
                time.sleep(0.001)
        done += 1
    except InputError as error:
        assert "Another run" in str(error), error
"""
    command = [sys.executable, "-c", script, tmp_path / "out"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    runs = [subprocess.Popen(command, **pipes, bufsize=0) for _ in range(3)]
    for process in runs:
        process.stdout.readline()
    for process in runs:
        process.stdin.write(b"\n")
    for process in runs:
        process.communicate(timeout=120)
    assert [process.returncode for process in runs] == [0, 0, 0]
    written = contents(tmp_path / "out")
    assert (len(written), len(set(written.values()))) == (3, 1)


def test_a_draft_has_the_permissions_of_an_ordinary_folder(tmp_path):
    """Windows takes mode 700 for an owner-only access list, which moved files would keep."""
    usual = os.umask(0o022)
    try:
        (tmp_path / "ordinary").mkdir()
        with output_folder(tmp_path) as draft:
            modes = {path.stat().st_mode for path in (draft, draft.parent, tmp_path / "ordinary")}
    finally:
        os.umask(usual)
    assert len(modes) == 1
