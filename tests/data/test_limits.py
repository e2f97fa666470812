import gzip
import subprocess
import sys

import numpy as np
import openpyxl
import pytest

import bayescycle as bc
from bayescycle.data import limits

# Reading starts, the memory in use is measured, and only 400 MB more is allowed.
CAPPED = """
import resource, sys
import bayescycle.data.timecourse, bayescycle.report.files
from bayescycle.cli.main import main
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 400 * 2**20,) * 2)
sys.exit(main(["check", sys.argv[1]]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory through /proc and RLIMIT_AS")
@pytest.mark.parametrize(
    ("header", "row"),
    [
        (b"gene,0,1\n", b"g,1,2\n"),
        (b"gene" + b",0" * 2000 + b"\n", b"g" + b",1" * 2000 + b"\n"),
        (b"gene,time,value\n", b"g,1,2\n"),
        (b"gene", b",1"),
        (b"gene,0,1\ng,1,", b"1"),
    ],
    ids=["genes", "values", "long", "samples", "one cell"],
)
def test_a_small_archive_of_a_huge_table_is_refused_under_a_memory_cap(write, header, row):
    member = gzip.compress(row * (2**24 // len(row)), compresslevel=1)
    path = write(gzip.compress(header) + member * 200, "huge.csv.gz")
    done = subprocess.run([sys.executable, "-c", CAPPED, path], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "too large" in done.stderr


def test_a_workbook_with_a_far_cell_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(bc.InputError, match=r"too large.*XFD1000000"):
        bc.read(tmp_path / "far.xlsx")


def test_a_sparse_long_table_is_refused_before_it_is_filled(read):
    with pytest.raises(bc.InputError, match="9,000 genes and 9,000 samples"):
        read("gene,time,value\n" + "".join(f"g{i},{i},1\n" for i in range(9000)))


def test_the_limit_is_exact(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_GENES", 100)
    assert len(read("gene,0,1\n" + "g,1,2\n" * 100).genes) == 100
    with pytest.raises(bc.InputError, match="101 genes"):
        read("gene,0,1\n" + "g,1,2\n" * 101)
    with pytest.raises(bc.InputError, match="101 genes"):
        bc.TimeCourse.from_arrays(np.ones((101, 2)), [0, 1])
