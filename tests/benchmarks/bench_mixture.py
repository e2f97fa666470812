"""The mixture: against its peers on one model, against the last release, and as designs grow."""

import json
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

import bayescycle as bc
from bayescycle.studies.vein_grafts import simulate_vein_grafts
from tests.benchmarks.harness import (
    Row,
    previous_process,
    process,
    python_process,
    rscript,
    timed,
)

_MCLUST = """
a <- commandArgs(TRUE); suppressMessages(library(mclust))
x <- as.matrix(read.csv(a[1], header = FALSE)); counts <- eval(str2lang(a[2]))
candidate <- function(count) {
  if (count == 1) return(c(mvnXXX(x), list(z = matrix(1, nrow(x)))))
  me(x, "EEE", unmap(suppressWarnings(kmeans(x, count, 30, as.integer(a[4])))$cluster))
}
work <- function() {
  set.seed(1); fits <- lapply(counts, candidate)
  scores <- mapply(function(fit, g) bic("EEE", fit$loglik, nrow(x), ncol(x), g), fits, counts)
  me(x, "EEE", fits[[which.max(scores)]]$z, control = emControl(tol = 1e-7))
}
seconds <- sapply(seq_len(as.integer(a[3])), function(i) system.time(found <<- work())[["elapsed"]])
cat(min(seconds), sprintf("%.3f", found$loglik), map(found$z))
"""

# It runs under this code and under the last release, so it uses only what both offer.
_FIT = """
import json, sys, time, numpy as np, bayescycle as bc
saved, (clusters, repeats) = np.load(sys.argv[1]), json.loads(sys.argv[2])
def work():
    data = bc.TimeCourse.from_arrays(
        saved["values"], saved["times"], environments=saved["environments"].tolist()
    )
    start = time.perf_counter()
    labels = bc.EnvironmentMixture(clusters).fit(data).genes["cluster"].tolist()
    return time.perf_counter() - start, labels
bc.EnvironmentMixture(2).fit(bc.TimeCourse.from_arrays(saved["values"][:50, :5], range(5)))
print(json.dumps(min(work() for _ in range(repeats))))
"""


def groups(genes, times, environments=1, replicates=1, missing=0.0, subjects=False):
    """Eight groups of smooth curves, with AR(1) noise along each replicate, and baselines."""
    rng, position = np.random.default_rng(3), np.linspace(0, 1, times)
    basis = np.cos(np.pi * np.arange(6)[:, None] * position)
    curves = rng.normal(0, 0.25, (8, environments, 1, 6)) @ basis
    noise = rng.normal(0, 0.4, (genes, environments, replicates, times))
    for k in range(1, times):
        noise[..., k] += 0.5 * noise[..., k - 1]
    environment, replicate, at = np.indices(noise.shape[1:]).reshape(3, -1)
    columns = {}
    if subjects:
        noise += rng.normal(0, 0.5, (genes, environments, replicates, 1))
        columns["subject"] = environment * replicates + replicate
    labels = rng.integers(8, size=genes)
    values = (curves[labels] + noise).reshape(genes, -1) + rng.normal(0, 2, (genes, 1))
    values[rng.random(values.shape) < missing] = np.nan
    return labels, bc.TimeCourse.from_arrays(
        values, position[at], environments=environment, replicates=replicate, columns=columns
    )


def recovery(truth, labels):
    return f"{len(set(labels))} clusters, ARI {adjusted_rand_score(truth, labels):.3f}"


def scikit_learn(values, counts, starts):
    """Rank the candidates at a loose tolerance, as ours does, and converge the best alone."""
    options = {"covariance_type": "tied", "tol": 1e-4, "max_iter": 2000, "random_state": 0}
    fits = [GaussianMixture(count, n_init=starts, **options).fit(values) for count in counts]
    best = min(fits, key=lambda fit: fit.bic(values))
    labels = best.set_params(warm_start=True, tol=1e-6).fit_predict(values)
    return best.lower_bound_ * len(values), labels


def mclust(values, counts, starts, repeats):
    """Return its seconds, log-likelihood and labels, with one run of EM from the best k-means.

    Its own hierarchical start takes it several times as long to reach the same likelihood.
    """
    with tempfile.TemporaryDirectory() as folder:
        script, table = Path(folder, "a.R"), Path(folder, "x.csv")
        script.write_text(_MCLUST)
        np.savetxt(table, values, delimiter=",")
        numbers = f"{counts[0]}:{counts[-1]}"
        printed = process(rscript("mclust"), script, table, numbers, repeats, starts)
    seconds, likelihood, *labels = map(float, printed[0].split())
    return seconds, likelihood, np.array(labels, int)


def bench_against_peers():
    """All sides fit normal clusters with free means and one free covariance, and choose by BIC."""
    truth = simulate_vein_grafts(baseline=0, seed=21)
    values = truth.data.values
    for job, counts, repeats, starts in [
        ("Mixture fit, 8 clusters", [8], 2, 10),
        ("Mixture search, 1 to 12 clusters", range(1, 13), 1, 4),
    ]:
        model = bc.EnvironmentMixture.paper(counts, mean="per-time", covariance="unstructured")
        model.fit(truth.data.take(np.arange(200)))  # loads the modules
        fit, seconds = timed(lambda model=model: model.fit(truth.data), repeats)
        found = {}
        # Ours makes so many starts for each number of clusters. One may happen to be enough.
        for n_init in (starts, 1):
            result, took = timed(partial(scikit_learn, values, counts, n_init), repeats)
            found[f"scikit-learn, tied, n_init={n_init}"] = took, *result
        job = f"{job}, 14,958 x 14"
        if rscript("mclust"):
            found["mclust, EEE"] = mclust(values, counts, starts, repeats)
        else:
            yield Row(job, seconds, "mclust, EEE", None, "20x")
        for peer, (took, likelihood, labels) in found.items():
            # A peer that stops at a poorer optimum has a higher BIC, and has done less work.
            extra = (len(set(labels)) - len(fit.clusters)) * (values.shape[1] + 1)
            gap = extra * np.log(len(values)) - 2 * (likelihood - fit.log_likelihood)
            answers = (
                f"{recovery(truth.labels, fit.genes['cluster'])}; theirs "
                f"{recovery(truth.labels, labels)}, with a BIC {gap:+,.1f} from ours"
            )
            yield Row(job, seconds, peer, took, "20x", answers)


def bench_against_the_release():
    """Each side chooses its families by its own rule, so the searches differ."""
    grafts = simulate_vein_grafts(seed=22)
    for job, (truth, data), clusters, repeats, target in [
        ("700 times, 2,000 genes, no options", groups(2000, 700), None, 1, "3x"),
        ("14,958 x 14, no options", (grafts.labels, grafts.data), None, 2, ""),
        ("14,958 x 14, 8 clusters", (grafts.labels, grafts.data), 8, 2, ""),
    ]:
        with tempfile.TemporaryDirectory() as folder:
            path, names = Path(folder, "data.npz"), data.environments.astype(str)
            np.savez(path, values=data.values, times=data.times, environments=names)
            arguments = "-c", _FIT, path, json.dumps([clusters, repeats])
            seconds, labels = json.loads(python_process(*arguments)[0])
            answers, took = recovery(truth, labels), None
            if previous := previous_process(*arguments):
                took, labels = json.loads(previous[0])
                answers += f"; theirs {recovery(truth, labels)}"
        yield Row(f"Mixture fit, {job}", seconds, "the last release", took, target, answers)


def whole_analysis(truth, data):
    """Return the CPU seconds, on one thread, of all that `cluster` computes for its tables."""
    with threadpool_limits(1):
        start = time.process_time()
        genes = bc.find_differences(data)
        fit = bc.EnvironmentMixture().fit(genes.data)
        _ = genes.tests, genes.groups, fit.tests, fit.clusters, fit.curves
        _ = fit.differences(), fit.summary(), fit.patterns(tests=fit.tests)
        labels = fit.genes["cluster"].dropna()
        return time.process_time() - start, recovery(truth[labels.index], labels)


def bench_larger_designs():
    """Each design is set against a tenth of itself, so the ratio should be at least 0.1."""
    whole_analysis(*groups(100, 4, 2, 2, missing=0.1))  # loads the compiled loops
    for job, small, make in [
        (
            "30 environments x 6 times x 2 replicates, 3,000 genes",
            "3 environments",
            lambda size: groups(3000, 6, 3 * size, 2),
        ),
        (
            "480 samples with 30% missing, 1,000 genes",
            "48 samples",
            lambda size: groups(1000, 12, 2, 2 * size, missing=0.3),
        ),
        (
            "1,000 samples from 200 subjects, 3,000 genes",
            "100 samples from 20",
            lambda size: groups(3000, 5, 2, 10 * size, subjects=True),
        ),
    ]:
        (took, theirs), (seconds, ours) = (whole_analysis(*make(size)) for size in (1, 10))
        answers = f"{ours}; the smaller {theirs}"
        yield Row(f"All of `cluster`'s analysis, {job}", seconds, small, took, "0.1x", answers)
