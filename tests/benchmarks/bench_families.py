"""A survey of the families and the mixture's tests, each timed once. No peer offers them."""

from sklearn.metrics import adjusted_rand_score

import bayescycle as bc
from bayescycle.studies.vein_grafts import simulate_vein_grafts
from tests.benchmarks.harness import Row, timed

GENES = 3000
MEANS = [
    *("legendre:3", "per-time", "bspline:5", "kernel", "fourier:1", "damped-wave", "logistic"),
    *("triple-logistic", "bi-exponential", "emax", "hyperbolic", "stages:emax,14,(legendre:2)"),
]
COVARIANCES = [
    *("spherical", "unstructured", "compound-symmetry", "ar1:time", "arma:2,1", "sad1", "kernel"),
    *("nonseparable", "separable:ar1,spherical", "per-environment:ar1"),
]


def bench_families():
    truth = simulate_vein_grafts(GENES, seed=11)
    best = adjusted_rand_score(truth.labels, truth.best_labels())
    pairs = [(mean, "ar1") for mean in MEANS] + [("legendre:3", other) for other in COVARIANCES]
    bc.EnvironmentMixture(2, "per-time", "ar1").fit(truth.data)  # loads the modules
    for mean, covariance in pairs:
        model = bc.EnvironmentMixture(8, mean, covariance, noise="gaussian")
        fit, seconds = timed(lambda model=model: model.fit(truth.data))
        agreement = adjusted_rand_score(truth.labels, fit.genes["cluster"].astype(int))
        yield Row(
            f"Mixture fit, {GENES:,} x 14: {mean} with {covariance}",
            seconds,
            answers=f"ARI {agreement:.2f}, of a possible {best:.2f}"
            + ("" if fit.converged else "; not converged"),
        )


def flagged(table):
    table = table[table["test"] == "environment"]
    return f"{(table['q_value'] <= 0.05).sum()} of {len(table)} clusters differ; 5 of 8 truly do"


def bench_tests():
    model = bc.EnvironmentMixture(8, "legendre:3", "ar1", noise="gaussian")
    for job, missing in (("14,958 x 42", 0.0), ("14,958 x 42 with 10% gaps", 0.1)):
        data = simulate_vein_grafts(replicates=3, sample_noise=0.05, missing=missing, seed=11).data
        fit = model.fit(data)
        # The first tests of a fit include its sandwich.
        table, seconds = timed(lambda fit=fit: fit.tests)
        yield Row(f"All default tests, {job}", seconds, answers=flagged(table))

    fit = bc.EnvironmentMixture.paper(8).fit(simulate_vein_grafts(baseline=0, seed=11).data)
    table, seconds = timed(lambda: fit.tests)
    yield Row("All 120 published tests, 14,958 x 14", seconds, answers=flagged(table))
    table, seconds = timed(lambda: fit.test_environment(clusters=[1], method="bootstrap"))
    answers = f"p = {table['p_value'][0]:.2f}; chi-squared gives {fit.tests['p_value'][0]:.2f}"
    yield Row("Bootstrap of one test, 199 resamples, 14,958 x 14", seconds, answers=answers)
