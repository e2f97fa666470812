"""Single traces, such as luminescence, against simulated truth."""

import numpy as np
from scipy.signal import lfilter

import bayescycle as bc
from bayescycle.curves.quadrature import wave


def test_each_trace_gets_its_period_and_sigma_despite_a_curved_baseline():
    rng, times, traces = np.random.default_rng(0), np.arange(0, 144, 1.0), 80
    period, sigma = rng.uniform(23, 29, traces), rng.uniform(0.03, 0.07, traces)
    cycles = [wave(times, *own) for own in zip(period, sigma, strict=True)]
    values = (np.exp(1j * rng.uniform(0, 6.28, (traces, 1))) * cycles).real
    values += rng.uniform(1, 4, (traces, 1)) * np.sin(times / 60) ** 2
    values += lfilter([0.05], [1, -0.6], rng.normal(size=values.shape))
    fits = bc.find_cycling(bc.TimeCourse.from_arrays(values, times, time_unit="h")).gene_fits
    np.testing.assert_allclose(fits["period"], period, rtol=0.03)
    for name, truth in {"period": period, "sigma": sigma}.items():
        lower, upper = fits[f"{name}_lower"], fits[f"{name}_upper"]
        print(name, ((lower <= truth) & (truth <= upper)).mean())
        assert ((lower <= truth) & (truth <= upper)).mean() >= 0.87
        assert np.median((upper - lower) / truth) < (0.03 if name == "period" else 0.3)
