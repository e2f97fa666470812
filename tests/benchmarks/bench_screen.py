"""Own fits, the screen and the `cycle` command, against many starts, MetaCycle and CosinorPy."""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import bayescycle as bc
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.estimation.least_squares import fit_each
from bayescycle.studies.cultures import random_genes, simulate_culture
from tests.benchmarks.harness import Row, python_process, timed
from tests.periods.many_starts import least_sse

GENES = 44_158
SAMPLE = int(os.environ.get("BAYESCYCLE_BASELINE_GENES", "40"))

OWN_FITS = """
import sys, numpy as np
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.estimation.least_squares import fit_each
times = np.arange(47.0)
fit_each(times, np.load(sys.argv[1]), Bounds.for_times(times))
"""

# The same curve and the same starts as `least_sse`.
MINPACK = """
suppressMessages(library(minpack.lm)); set.seed(1)
y <- as.matrix(read.csv(commandArgs(TRUE)[1], row.names = 1)); t <- 0:46
z <- seq(-6.5, 6.5, length.out = 48); w <- diff(z)[1] * dnorm(z)
f <- function(p) {
  h <- 2 / sqrt(1 + (4 * p[3] / pi)^2); r <- outer(exp(p[3] * z), 2 * pi * t / p[2])
  size <- w * exp(h^2 / 2 - r * sin(p[3] * h))
  p[5] + p[6] * t + p[1] * colSums(size * cos(r * cos(p[3] * h) - h * z + p[4]))
}
one <- function(s) nls.lm(
  c(sd(s), exp(runif(1, log(4), log(47))), runif(1, .01, .3), runif(1, 0, 6.28), mean(s), 0),
  c(0, 4, 0, -Inf, -Inf, -Inf), c(Inf, 47, 1.5, Inf, Inf, Inf), function(p) f(p) - s)$deviance
seconds <- system.time(sse <- apply(y, 1, function(s) min(replicate(50, one(s)))))[3]
cat(seconds, sse)
"""

METACYCLE = """
suppressMessages(library(MetaCycle)); a <- commandArgs(TRUE)
d <- read.csv(a[1], check.names = FALSE)
seconds <- system.time(r <- meta2d("data", filestyle = "csv", inDF = d, outputFile = FALSE,
  timepoints = as.numeric(names(d)[-1]), minper = 49, maxper = 77, cycMethod = c("JTK", "LS")))[3]
cat("\\n", seconds, r$meta$meta2d_pvalue)
"""

COSINOR = """
import sys, time, pandas as pd
from CosinorPy import cosinor
wide = pd.read_csv(sys.argv[1], index_col=0).rename(columns=float)
long = wide.stack().dropna().rename_axis(["test", "x"]).rename("y").reset_index()
start = time.perf_counter()
fits = cosinor.fit_group(long, n_components=1, period=62, plot=False).set_index("test")
print(time.perf_counter() - start, *fits["p"].reindex(wide.index).fillna(1))
"""


def run_peer(variable, program, script, table):
    """Return the seconds and the numbers that a peer prints last, or None if it cannot run."""
    program = shutil.which(os.environ.get(variable, program))
    if program is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "script"), Path(folder, "data.csv")
        files[0].write_text(script)
        table.to_csv(files[1])
        process = subprocess.run([program, *files], capture_output=True, text=True, cwd=folder)
    if process.returncode:
        return None
    seconds, *numbers = map(float, process.stdout.strip().splitlines()[-1].split())
    return seconds, np.array(numbers)


def frame(data):
    return pd.DataFrame(data.values, pd.Index(data.genes, name="gene"), data.times)


@cache
def genome(missing=0.0):
    return simulate_culture(random_genes(GENES, seed=11), tails=4, missing=missing, seed=11)


@cache
def many_starts():
    """The seconds that the whole genome would take, from a sample of it, and that sample's SSE."""
    data, rng = genome().data, np.random.default_rng(0)
    bounds = Bounds.for_times(data.times)
    sse, seconds = timed(
        lambda: [least_sse(data.times, y, bounds, rng) for y in data.values[:SAMPLE]]
    )
    return seconds * GENES / SAMPLE, np.array(sse)


def no_worse(ours, theirs):
    ours = ours[: len(theirs)]
    good, better = (ours <= theirs * (1 + 1e-6)).sum(), (ours < theirs * (1 - 1e-4)).sum()
    return f"SSE no worse for {good} of {len(theirs)} genes, better for {better}"


def command(table, *options):
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "data.csv"), float_format="%.5g")
        arguments = ["cycle", Path(folder, "data.csv"), *options, "--out", Path(folder, "out")]
        return min(python_process("-m", "bayescycle", *arguments)[1:] for _ in range(2))


def bench_own_fits():
    data, gapped = genome().data, genome(0.1).data
    bounds = Bounds.for_times(data.times)
    fits, seconds = timed(lambda: fit_each(data.times, data.values, bounds), repeats=2)
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "values.npy"), data.values)
        _, cold, _ = python_process("-c", OWN_FITS, path, env={"NUMBA_CACHE_DIR": folder})
        _, warm, peak = python_process("-c", OWN_FITS, path, env={"NUMBA_CACHE_DIR": folder})
    job, (theirs, sse) = "Own T and σ, 44,158 × 47", many_starts()
    yield Row(job, seconds, "50 starts, SciPy", theirs, "5,000×", no_worse(fits.sse, sse), peak)
    if result := run_peer("RSCRIPT", "Rscript", MINPACK, frame(data)[:SAMPLE]):
        theirs, answers = result[0] * GENES / SAMPLE, no_worse(fits.sse, result[1])
        yield Row(job, seconds, "50 starts, minpack.lm", theirs, "5,000×", answers)
    else:
        yield Row(job, seconds, "50 starts, minpack.lm")
    yield Row(f"{job}, in a new process", warm)
    yield Row(f"{job}, first ever run", cold)
    _, slower = timed(lambda: fit_each(data.times, gapped.values, bounds))
    yield Row(f"{job}, 10% gaps", slower, "no gaps", seconds, "0.33×")


def bench_genome():
    def screen(simulated):
        genes, seconds = timed(lambda: bc.find_cycling(simulated.data).genes, repeats=2)
        truly, called = simulated.truth["amplitude"].to_numpy() > 0, genes["cycling"]
        return seconds, f"FDR {1 - truly[called].mean():.3f}, power {called[truly].mean():.2f}"

    job, (plain, answers) = "Search and screen, 44,158 × 47", screen(genome())
    yield Row(job, plain, answers=answers)
    seconds, answers = screen(genome(0.1))
    yield Row(f"{job}, 10% gaps", seconds, "no gaps", plain, "0.33×", answers)
    for name, count, design in [
        ("440,000 × 47", 440_000, {}),
        ("20,000 × 16 times × 3", 20_000, {"times": np.arange(0, 47, 3), "replicates": 3}),
        ("2,000 × 700", 2000, {"times": np.linspace(0, 140, 700), "sigma": 0.02}),
    ]:
        seconds, answers = screen(simulate_culture(random_genes(count), tails=4, **design))
        yield Row(f"Search and screen, {name}", seconds, answers=answers)
    seconds, peak = command(frame(genome().data))
    yield Row(
        "`cycle`, 44,158 × 47", seconds, "50 starts, SciPy", many_starts()[0], "2,000×", "", peak
    )


def bench_yeast():
    """On Spellman et al.'s alpha-factor series if BAYESCYCLE_DATA has it, or on its likeness."""
    if folder := os.environ.get("BAYESCYCLE_DATA"):
        data = bc.read(Path(folder, "cycle/yeast_alpha.csv.gz"))
        markers, known = (
            Path(folder, f"cycle/yeast.{name}.txt").read_text().split()
            for name in ("markers", "known_periodic")
        )
    else:
        genes = random_genes(6178, duration=119)
        data = simulate_culture(genes, period=62, times=np.arange(18) * 7, missing=0.04).data
        known = list(genes.index[genes["amplitude"] > 0])
        markers = known[:18]
    table = frame(data)[data.status == "ok"]
    scored = ~table.index.isin(markers) & (table.isna().mean(axis=1) <= 0.25)

    def area(scores):
        return roc_auc_score(table.index.isin(known)[scored], -np.asarray(scores, float)[scored])

    genes, seconds = timed(lambda: bc.find_cycling(data, markers).genes, repeats=3)
    whole, peak = command(frame(data), "--markers", ",".join(markers))
    ours, job = area(genes["rank"][data.status == "ok"]), f"The screen, {len(table):,} yeast genes"
    for peer, result in [
        (
            "MetaCycle, JTK and Lomb–Scargle",
            run_peer("METACYCLE_RSCRIPT", "Rscript", METACYCLE, table),
        ),
        ("CosinorPy", run_peer("COSINORPY_PYTHON", sys.executable, COSINOR, table)),
    ]:
        theirs = result and result[0]
        answers = f"AUC {ours:.3f} against {area(result[1]):.3f}" if result else ""
        yield Row(job, seconds, peer, theirs, "100×", answers)
        yield Row("`cycle` with its report, the same genes", whole, peer, theirs, "15×", "", peak)
    yield Row(f"{job}, without markers", timed(lambda: bc.find_cycling(data).genes, repeats=3)[1])
