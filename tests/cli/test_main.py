"""Faults of the machine end in the right result, or in status 2 with one message."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bayescycle.cli.main import main
from bayescycle.studies.cultures import simulate_culture

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits and devices")


def command(*arguments, limit=None, **streams):
    """Run in a process of its own. Return the status, and the messages other than progress."""
    script = "import resource, sys; from bayescycle.cli.main import main\n"
    if limit:
        script += "resource.setrlimit(resource.RLIMIT_{0}, ({1}, {1}))\n".format(*limit)
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE} | streams
    done = subprocess.run(
        [sys.executable, "-c", f"{script}sys.exit(main())", *arguments], text=True, **streams
    )
    lines = (done.stderr or "").splitlines()
    return done.returncode, [line for line in lines if not re.search(r"\.\.\. \d+ s$", line)]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def table(tmp_path):
    data = simulate_culture(seed=1).data
    data.to_frame().set_axis(data.times, axis=1).to_csv(tmp_path / "data.csv")
    return str(tmp_path / "data.csv")


def test_a_full_disk_leaves_the_earlier_results(table, tmp_path):
    out = tmp_path / "out"
    assert main(["cycle", table, "--out", str(out)]) == 0
    earlier = contents(out)
    sizes = [(out / name).stat().st_size for name in ("genes.csv", "fit.nc", "report.html")]
    for size in sizes:
        status, messages = command("cycle", table, "--out", out, limit=("FSIZE", size * 3 // 4))
        assert (status, len(messages)) == (2, 1), messages
        assert "no room to write" in messages[0]
        assert contents(out) == earlier


def test_a_full_disk_leaves_the_earlier_table(table, tmp_path):
    assert main(["check", table, "--out", str(tmp_path / "tidy.csv")]) == 0
    earlier = contents(tmp_path)
    status, messages = command("check", table, "--out", tmp_path / "tidy.csv", limit=("FSIZE", 999))
    assert (status, len(messages)) == (2, 1)
    assert f"no room to write {tmp_path / 'tidy.csv'}" in messages[0]
    assert contents(tmp_path) == earlier


def test_a_log_on_a_full_disk_gives_status_2(table):
    with Path("/dev/full").open("w") as full:
        status, messages = command("check", table, stdout=full)
        assert (status, len(messages)) == (2, 1), messages
        assert command("check", "absent.csv", stdout=full, stderr=full) == (2, [])


def test_a_wide_table_is_read_within_a_limit_on_addresses(tmp_path):
    """Schedulers limit virtual memory, of which this table once took 14 GB."""
    row = ",".join(map(str, np.random.default_rng(0).normal(8, 1, 480).round(3)))
    header = ",".join(f"{sample // 20}h_rep{sample % 20 + 1}" for sample in range(480))
    rows = "".join(f"g{gene},{row}\n" for gene in range(20_000))
    (tmp_path / "wide.csv").write_text(f"gene,{header}\n{rows}")
    assert command("check", tmp_path / "wide.csv", limit=("AS", 8_000_000 * 1024)) == (0, [])
