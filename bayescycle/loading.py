"""Opening a saved result of either job."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bayescycle.mixture.fit import MixtureFit
from bayescycle.mixture.model import EnvironmentMixture
from bayescycle.mixture.posterior import MixturePosterior
from bayescycle.periods.fit import PeriodsFit
from bayescycle.periods.model import RandomPeriods
from bayescycle.periods.posterior import PeriodsPosterior
from bayescycle.storage import netcdf
from bayescycle.storage.record import Record


def _mixture_posterior(model: EnvironmentMixture, record: Record) -> MixturePosterior[MixtureFit]:
    return MixturePosterior.from_record(MixtureFit.from_record(model, record), record)


# Each kind of result: its registered name, its model, and what rebuilds it. Names never change.
_KINDS: dict[str, tuple[Any, Any]] = {
    "periods_fit": (RandomPeriods, PeriodsFit.from_record),
    "periods_posterior": (RandomPeriods, PeriodsPosterior.from_record),
    "mixture_fit": (EnvironmentMixture, MixtureFit.from_record),
    "mixture_posterior": (EnvironmentMixture, _mixture_posterior),
}


def load(path: str | Path, families: Iterable[Any] = ()) -> Any:
    """Read a result that its `save` method wrote.

    The file names the kind of its result. It holds no code, and loading builds nothing but
    bayescycle's own classes and those in `families`.

    Parameters
    ----------
    path : str or Path
    families : iterable of classes and functions
        The curves, covariances and curve functions of your own that the model used.

    Returns
    -------
    A fit or a posterior that can do all that the saved one could.

    Raises
    ------
    InputError
        If the file is damaged, is not a saved result, has a newer format, or needs a family
        that was not passed.
    """
    record = netcdf.read(path, families)
    with netcdf.reporting_damage(path):
        model, rebuild = _KINDS[record.kind]
        return rebuild(model(**record.specification), record)
