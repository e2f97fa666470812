import os
from functools import partial
from pathlib import Path

import pytest

from tests.studies.bounds import Length


def pytest_addoption(parser):
    parser.addoption(
        "--quick", action="store_true", help="with `-m study`, run each study with fewer repeats"
    )


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if _is_long_only(item)])
        items[:] = [item for item in items if not _is_long_only(item)]


def _is_long_only(item):
    return item.get_closest_marker("long_only") is not None


@pytest.fixture
def length(pytestconfig):
    """`length(400, quick=100)` is a study's `Length`: 400 repeats, or 100 under `--quick`."""
    return lambda full, quick: Length(quick if pytestconfig.getoption("quick") else full, full)


@pytest.fixture(scope="session")
def public():
    """The folder of public time courses; tests that ask for it skip when it is absent."""
    folder = os.environ.get("BAYESCYCLE_DATA")
    if not folder:
        pytest.skip("set BAYESCYCLE_DATA to the folder of public data (docs/validation.md)")
    return Path(folder)


@pytest.fixture
def uncompiled_sampler(monkeypatch):
    """Sample without a compiler and in short steps, for runs that need not converge."""
    import nutpie
    import pytensor

    from bayescycle.inference.sampling import compilation

    def interpreted(graph):
        inputs, mode = [*graph.values, *graph.data], compilation.uncompiled_mode()
        outputs = [graph.logp, *pytensor.grad(graph.logp, graph.values)]
        return pytensor.function(inputs, outputs, mode=mode, on_unused_input="ignore")

    monkeypatch.setattr(compilation, "_for_numba", interpreted)
    monkeypatch.setattr(compilation, "_COMPILED", [])
    monkeypatch.setattr(nutpie, "sample", partial(nutpie.sample, maxdepth=2))
    monkeypatch.setattr("bayescycle.inference.sampling.sampler.allowed_threads", lambda: 1)
