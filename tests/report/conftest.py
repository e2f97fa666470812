import pytest

from tests.report.browser import PROGRAM, Browser


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    if PROGRAM is None:
        pytest.skip("Chromium is not installed (on Debian: apt-get install chromium)")
    opened = Browser(tmp_path_factory.mktemp("profile"))
    yield opened
    opened.close()


@pytest.fixture
def browser(chromium):
    """A blank tab, as wide as a laptop's. No page may raise an error in it."""
    chromium.resize(1240)
    chromium.medium("screen")
    chromium.leave()
    yield chromium
    assert chromium.problems == []
