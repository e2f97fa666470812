"""Small models that between them have every term."""

from dataclasses import replace

import numpy as np

import bayescycle as bc
from bayescycle.studies.cultures import hela_markers, simulate_cultures

GENES = {"genes": hela_markers()[::3], "times": range(0, 36, 3), "missing": 0.05}
ONE = simulate_cultures({"a": {}}, **GENES)
REPLICATED = simulate_cultures({"a": {}}, **GENES, replicates=2, correlation=0.4, shared=0.3)
ALIKE = simulate_cultures({"a": {}, "b": {}}, **GENES)
UNLIKE = simulate_cultures({"a": {}, "b": {"replicates": 2, "times": range(1, 40, 3)}}, **GENES)
LONG = simulate_cultures({"a": {}}, genes=hela_markers()[:2], times=np.arange(0, 50, 0.75))


def batched(data):
    labels = np.arange(len(data.times)) % np.where(data.environments == "a", 2, 3)
    return replace(data, sheet={"batch": labels.astype(str).astype(object)})


POLAR = {
    "amplitude": bc.Prior("Weibull", alpha=2, beta=1),
    "phase": bc.Prior("VonMises", mu=0, kappa=0.5),
}
KINDS = {
    "default": (bc.RandomPeriods(), REPLICATED),
    "pooled": (bc.RandomPeriods("pooled", shared_noise=False), ALIKE),
    "per gene, Student": (bc.RandomPeriods("per_gene", noise="student-t"), ONE),
    "per gene, two harmonics": (
        bc.RandomPeriods("per_gene", harmonics=2, shared_noise=False),
        batched(REPLICATED),
    ),
    "paper": (bc.RandomPeriods.paper(period_range=(14, 14)), ONE),
    "unlike environments": (bc.RandomPeriods(harmonics=2), batched(UNLIKE)),
    "same period": (bc.RandomPeriods(same="period"), ALIKE),
    "steady": (bc.RandomPeriods(rhythm="steady", period_range=(14.4, 14.4)), batched(REPLICATED)),
    "long": (bc.RandomPeriods(), LONG),
    "amplitude and phase": (bc.RandomPeriods(priors=POLAR), ONE),
    "phase": (bc.RandomPeriods(priors={"phase": POLAR["phase"]}), ONE),
}
