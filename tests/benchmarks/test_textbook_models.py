"""The benchmarks' peers must be the very models that we sample."""

import numpy as np
import pytest
from pymc.model.transform.conditioning import remove_value_transforms

import bayescycle as bc
from bayescycle.inference.sampling.compilation import uncompiled_mode
from tests.benchmarks.textbook_models import textbook_culture, textbook_mixture


def log_density(model, point):
    model = remove_value_transforms(model)
    values = {variable.name: point[variable.name] for variable in model.free_RVs}
    return model.compile_logp(mode=uncompiled_mode())(values)


def test_the_textbook_culture_has_our_density():
    fit = bc.RandomPeriods().fit(bc.studies.simulate_culture(correlation=0.4, shared=0.25).data)
    theirs, start = textbook_culture(fit)
    order = np.argsort(fit.cultures[0].problem.observations.rows)
    reordered = {name: x[order] if np.ndim(x) else x for name, x in start.items()}
    ours = log_density(fit.model.build(fit.data), reordered)
    assert log_density(theirs, start) == pytest.approx(ours, abs=1e-3)


def test_the_textbook_mixture_has_our_density():
    data = bc.studies.simulate_vein_grafts(300, baseline=0).data
    fit = bc.EnvironmentMixture.paper(4).fit(data)
    theirs, start = textbook_mixture(fit)
    assert log_density(theirs, start) == pytest.approx(log_density(fit.build(), start))
