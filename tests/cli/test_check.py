import subprocess
import sys
from pathlib import Path

import pytest

from bayescycle.cli.main import main

TABLE = "gene,WT_1h_r1,WT_30min_r1\n007,400,\n=A1,0,90\n"
TIDY = "gene,environment,time,replicate,value\n007,WT,30,1,\n007,WT,60,1,400\n"
TIDY += "'=A1,WT,30,1,90\n'=A1,WT,60,1,0\n"


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("table.csv").write_text(TABLE)


def test_check_prints_the_design_and_writes_values_as_read(capsys):
    for _ in range(2):
        assert main(["check", "table.csv", "--out", "tidy.csv"]) == 0
    assert Path("tidy.csv").read_text() == TIDY
    printed = capsys.readouterr().out
    assert "Environment 'WT': 2 times × 1 replicate, at 30, 60 min" in printed
    assert "log2(x + 5)" in printed
    assert main(["check", "tidy.csv", "--out", "again.csv"]) == 0
    assert Path("again.csv").read_text() == TIDY


@pytest.mark.parametrize("times", [["--times", "5,7"], ["--times", "5", "7"]])
def test_lists_take_commas_or_spaces(capsys, times):
    assert main(["check", "table.csv", *times, "--time-unit", "h"]) == 0
    assert "at 5, 7 h" in capsys.readouterr().out


@pytest.mark.parametrize("times", [["-2,7"], ["-2h", "7h"]])
def test_times_may_begin_with_a_minus(capsys, times):
    assert main(["check", "table.csv", "--times", *times]) == 0
    assert "at -2, 7" in capsys.readouterr().out


def test_check_says_what_will_be_allowed_for(capsys):
    Path("table.csv").write_text("gene,a,b,c,d\ng,1,2,3,5\n")
    Path("sheet.csv").write_text("sample,time,batch,rin\na,0,x,7\nb,0,y,8\nc,4,x,9\nd,4,y,6\n")
    for adjust, said in [([], "'batch'"), (["--adjust", "rin,batch"], "'rin', 'batch'")]:
        assert main(["check", "table.csv", "--samples", "sheet.csv", *adjust]) == 0
        assert f"allows for {said}." in capsys.readouterr().out
    assert main(["check", "table.csv", "--samples", "sheet.csv", "--adjust", "none"]) == 0
    assert "allows for" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "absent.csv: No such file"),
        (["."], "directory"),
        (["table.csv", "--times", "1,2,3"], "3 times for 2 samples"),
        (["table.csv", "--out", "table.csv"], "another name"),
        (["table.csv", "--out", "."], "is a folder"),
    ],
)
def test_bad_input_gives_status_2_and_one_message(capsys, arguments, message):
    assert main(["check", *arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert Path("table.csv").read_text() == TABLE


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "bayescycle", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "check" in done.stdout
    assert "argparse" in done.stderr
    assert "numpy" not in done.stderr
