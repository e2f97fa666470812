"""Whole commands, from a new process to the finished report."""

import tempfile
from dataclasses import replace
from pathlib import Path

import pandas as pd

from bayescycle.studies.vein_grafts import simulate_vein_grafts
from tests.benchmarks.harness import (
    Row,
    process,
    public_data,
    python_process,
    rscript,
    write_experiment,
)
from tests.report.examples import MARKERS, culture

_NAMED = ("--markers", ",".join(MARKERS))

# The same questions of each gene as the command asks. It draws nothing, and clusters nothing.
_VOOM = """
suppressMessages({library(edgeR); library(data.table)}); a <- commandArgs(TRUE)
table <- fread(a[1]); s <- fread(a[2]); e <- factor(s$environment); w <- 2 * pi * s$time / 24
y <- calcNormFactors(DGEList(as.matrix(table[, s$sample, with = FALSE]), genes = table[, 1]))
if (a[4] == "cycle") {
  design <- model.matrix(~ 0 + e + e:(cos(w) + sin(w) + cos(2 * w) + sin(2 * w)))
  first <- diag(10)[, c(3, 5)]; second <- diag(10)[, c(4, 6)]
  tests <- list(first, second, first - second)
} else {
  design <- model.matrix(~ e * factor(s$time))
  unit <- diag(12); tests <- list(unit[, c(2, 8:12)], unit[, 3:12], unit[, 8:12])
}
fit <- lmFit(voomWithQualityWeights(y, design), design)
test <- function(k) topTable(eBayes(contrasts.fit(fit, k)), n = Inf, sort.by = "none")
fwrite(rbindlist(lapply(tests, function(k) test(k)[c("gene", "F", "P.Value", "adj.P.Val")])), a[3])
"""


def _command(job, *arguments, cold=False, out=None):
    """The better of two runs, since the first may fill the caches; or one with Numba's empty."""
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as empty:
        out = out or scratch
        caches = [{"NUMBA_CACHE_DIR": empty}] if cold else [{}, {}]
        runs = [python_process("-m", "bayescycle", *arguments, "--out", out, env=e) for e in caches]
        page = max(path.stat().st_size for path in Path(out).rglob("report.html")) / 1e6
    _, seconds, peak = min(runs, key=lambda run: run[1])
    return Row(job, seconds, answers=f"report.html: {page:.1f} MB", peak_mb=peak)


def bench_demo():
    yield _command("demo", "demo")
    yield _command("demo, first ever run", "demo", cold=True)


def bench_against_voom():
    """The expressed genes of a day in mouse liver, on two diets (Quagliarini et al. 2019)."""
    if not (sheet := public_data("rhythms/liver_diet.samples.csv")):
        return
    counts = pd.read_csv(sheet.with_name("liver_diet.expression.csv.gz"), index_col="gene")
    counts = counts[(counts.mean(axis=1) >= 10) & ~counts.index.duplicated()]
    with tempfile.TemporaryDirectory() as folder:
        table, script, theirs, out = (Path(folder, n) for n in ("a.csv", "a.R", "r.csv", "out"))
        counts.to_csv(table)
        script.write_text(_VOOM)
        for name, file, query in [
            ("cycle", "genes.csv", "environment == 'HFD'"),
            ("cluster", "gene_tests.csv", "test == 'environment'"),
        ]:
            job = f"`{name}` with its report, liver, {len(counts):,} x 36"
            row = _command(job, name, table, "--samples", sheet, "--time-unit", "h", out=out)
            row = replace(row, peer="R: read, voom with quality weights, write", target="2x")
            if program := rscript("edgeR") and rscript("data.table"):
                seconds = min(process(program, script, table, sheet, theirs, name)[1] for _ in "12")
                peer = pd.read_csv(theirs, index_col="gene")[: len(counts)]
                ours = pd.read_csv(out / file, index_col="gene").query(query)
                agreement = ours["p_value"].corr(peer["P.Value"], method="spearman")
                answers = (
                    f"rank correlation {agreement:.2f}; {(ours['q_value'] <= 0.05).sum():,} calls "
                    f"against {(peer['adj.P.Val'] <= 0.05).sum():,}"
                )
                row = replace(row, peer_seconds=seconds, answers=answers)
            yield row


def bench_cycle():
    for genes, times, missing, options in [
        (6000, range(0, 48, 2), 0, _NAMED),
        (44_158, range(47), 0, ()),
        (44_158, range(47), 0, (*_NAMED, "--paper")),
        (44_158, range(47), 0, (*_NAMED, "--bayes")),
        (44_158, range(47), 0.1, ()),
        (440_000, range(47), 0, ()),
    ]:
        data = culture(genes - len(MARKERS), times=times, missing=missing).data
        flags = " ".join(word for word in options if word.startswith("--"))
        with tempfile.TemporaryDirectory() as folder:
            job = f"cycle {flags}, {genes:,} x {len(times)}, {missing:.0%} gaps"
            table, sheet = write_experiment(data, folder)
            yield _command(job, "cycle", table, "--samples", sheet, *options)


def bench_cluster():
    for genes, missing in [(14_958, 0), (14_958, 0.1), (150_000, 0)]:
        with tempfile.TemporaryDirectory() as folder:
            data = simulate_vein_grafts(genes, missing=missing).data
            table, sheet = write_experiment(data, folder)
            job = f"cluster, {genes:,} x 14, {missing:.0%} gaps"
            yield _command(job, "cluster", table, "--samples", sheet)
