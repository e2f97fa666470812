"""A read-only install and home, as in a container."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bayescycle

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX permissions")
PACKAGE = Path(bayescycle.__file__).parent
LOOP = """
import numpy as np
from bayescycle.inference.sampling.coordinates import _stretch
assert list(_stretch(np.eye(2)[:1], np.array([3.0]), np.ones(2))) == [3, 1]
print(_stretch.stats.cache_path, len(_stretch.stats.cache_hits))
"""


class Container:
    """A copy of the package and a home that cannot be written, and a temporary folder that can."""

    def __init__(self, root):
        self.install, self.home, self.temporary = root / "install", root / "home", root / "tmp"
        self.cache = self.temporary / f"bayescycle-cache-{os.geteuid()}"
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(PACKAGE, self.install / "bayescycle", ignore=ignore)
        self.home.mkdir()
        self.temporary.mkdir(mode=0o700)
        self.set_mode(0o555)

    def set_mode(self, mode):
        for folder in [self.home, self.install, *filter(Path.is_dir, self.install.rglob("*"))]:
            folder.chmod(mode)

    def python(self, *arguments, **settings):
        # Root ignores permissions, unless it gives up that power.
        plain_user = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] * (os.geteuid() == 0)
        if plain_user and not shutil.which("setpriv"):
            pytest.skip("root needs setpriv to obey permissions")
        kept = {k: v for k, v in os.environ.items() if k == "PATH" or k.endswith("_THREADS")}
        folders = {"HOME": self.home, "TMPDIR": self.temporary, "PYTHONPATH": self.install}
        done = subprocess.run(
            [*plain_user, sys.executable, *arguments],
            env=kept | folders | settings,
            cwd=self.home,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done


@pytest.fixture
def container(tmp_path):
    container = Container(tmp_path)
    yield container
    container.set_mode(0o755)


def test_every_cached_loop_goes_through_compiling():
    direct = [
        path.name
        for path in PACKAGE.rglob("*.py")
        if re.search(r"\bcache=True", path.read_text(encoding="utf-8"))
    ]
    assert direct == ["compiling.py"]


def test_a_loop_is_compiled_once_into_a_private_folder(container):
    first, second = (container.python("-c", LOOP).stdout.split() for _ in range(2))
    assert Path(first[0]).is_relative_to(container.cache)
    assert (first[1], second[1]) == ("0", "1")
    assert container.cache.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("flaw", ["open", "link", "another user's", "in an open folder"])
def test_a_folder_that_others_could_have_written_is_not_used(container, flaw):
    planted = container.temporary / "planted" if flaw == "link" else container.cache
    planted.mkdir(mode=0o700)
    if flaw == "open":
        planted.chmod(0o777)
    elif flaw == "link":
        container.cache.symlink_to(planted)
    elif flaw == "in an open folder":
        container.temporary.chmod(0o777)
    elif os.geteuid() == 0:
        os.chown(planted, 65534, 65534)
    else:
        pytest.skip("only root can give a folder away")
    used = Path(container.python("-c", LOOP).stdout.split()[0])
    assert used.is_relative_to(container.temporary)
    assert not used.exists()
    assert not any(planted.iterdir())


def test_loops_run_when_nothing_can_be_written(container):
    no_folder = f"import tempfile; tempfile.tempdir = {str(container.home)!r}"
    assert container.python("-c", no_folder + LOOP).stdout.split() == ["None", "0"]


def test_sampling_is_refused_at_once_when_nothing_can_be_written(container, tmp_path):
    script = (
        f"import tempfile; tempfile.tempdir = {str(container.home)!r}\n"
        "from bayescycle.cli.main import main; print(main())"
    )
    done = container.python("-c", script, "cycle", "x.csv", "--bayes", "--out", tmp_path / "out")
    assert done.stdout == "2\n"
    assert re.fullmatch(r".*Set TMPDIR.*\n", done.stderr)


def test_pytensor_gets_a_folder_unless_the_user_chose_one(container, tmp_path):
    script = (
        "import bayescycle as bc; bc.RandomPeriods; import pytensor.link.numba.cache;"
        "print(pytensor.config.base_compiledir, pytensor.config.on_opt_error)"
    )
    ours = container.python("-c", script, PYTENSOR_FLAGS="on_opt_error=raise")
    assert ours.stdout.split() == [str(container.cache / "pytensor"), "raise"]
    (tmp_path / "rc").write_text(f"[global]\nbase_compiledir = {tmp_path / 'mine'}\n")
    theirs = container.python("-c", script, PYTENSORRC=tmp_path / "rc")
    assert theirs.stdout.split()[0] == str(tmp_path / "mine")


@pytest.mark.manual
@pytest.mark.parametrize("command", ["cycle", "cluster --clusters 2"])
def test_a_command_samples_and_draws_without_complaint(container, tmp_path, command):
    data = bayescycle.studies.simulate_culture(seed=1).data
    data.to_frame().set_axis(data.times, axis=1).to_csv(tmp_path / "data.csv")
    options = [tmp_path / "data.csv", "--out", tmp_path / "out", "--bayes"]
    short = ["--draws", "20", "--tune", "20", "--chains", "1"]
    done = container.python("-m", "bayescycle", *command.split(), *options, *short)
    assert [
        line for line in done.stderr.splitlines() if not re.search(r"\.\.\. \d+ s$", line)
    ] == []
    assert bayescycle.load(tmp_path / "out/posterior.nc").idata.posterior.sizes["draw"] == 20
