"""The tests of single genes against limma and DESeq2, from a matrix of counts to q-values.

Every side finds size factors, fits a mean for each time in each of two environments, and makes the
same three tests. Ours also weighs samples, and shrinks and ranks effects. Loading is not timed.
"""

import tempfile
from pathlib import Path

import pandas as pd

import bayescycle as bc
from tests.benchmarks.harness import Row, process, public_data, rscript, timed

TESTS = ("time", "environment", "interaction")

_SCRIPT = """
a <- commandArgs(TRUE); suppressMessages(library(a[1], character.only = TRUE))
counts <- as.matrix(read.csv(a[4], row.names = 1)); s <- read.csv(a[5], colClasses = "factor")
design <- model.matrix(~ environment * time, s); term <- attr(design, "assign")
dropped <- list(time = term >= 2, environment = term %in% c(1, 3), interaction = term == 3)
limma <- function(weigh) {
  fit <- eBayes(lmFit(weigh(calcNormFactors(DGEList(counts)), design), design))
  sapply(dropped, function(k) fit[, k]$F.p.value)
}
deseq <- function() {
  d <- estimateSizeFactors(DESeqDataSetFromMatrix(counts, s, design))
  d <- estimateDispersions(d, quiet = TRUE)
  sapply(dropped, function(k) mcols(nbinomLRT(d, design, design[, !k], quiet = TRUE))$LRTPvalue)
}
work <- function() apply(eval(str2lang(a[2])), 2, p.adjust, "BH")
seconds <- sapply(seq_len(as.integer(a[3])), function(i) system.time(qs <<- work())[["elapsed"]])
write.csv(qs, a[6], row.names = FALSE); cat(min(seconds))
"""


def counts_and_sheet():
    """Mouse liver on two diets (Quagliarini et al. 2019), or else simulated counts of its size."""
    if path := public_data("rhythms/liver_diet.samples.csv"):
        name, sheet = "liver", pd.read_csv(path)
        counts = pd.read_csv(path.with_name("liver_diet.expression.csv.gz"))[sheet["sample"]]
    else:
        data = bc.studies.simulate_counts(14_000).data
        name, sheet, counts = "simulated", data.design, pd.DataFrame(data.counts.astype(int))
    return name, counts[counts.mean(axis=1) >= 10], sheet[["time", "environment"]]


def agreement(tests, theirs):
    """Compare each test's q-values, which come in the order of the genes."""
    parts = []
    for test in TESTS:
        ours = tests[tests["test"] == test].set_index("gene")["q_value"].rename(int)
        calls, others = ours <= 0.05, theirs[test] <= 0.05
        parts.append(
            f"{test}: rank correlation {ours.corr(theirs[test], method='spearman'):.2f}, "
            f"{calls.sum():,} calls against {others.sum():,}, {(calls & others).sum():,} shared"
        )
    return "; ".join(parts)


def bench_against_r():
    name, counts, sheet = counts_and_sheet()

    def ours():
        data = bc.TimeCourse.from_arrays(
            counts.to_numpy(),
            sheet["time"],
            genes=map(str, range(len(counts))),
            environments=sheet["environment"],
            transform="counts",
        )
        return bc.gene_tests(data)

    ours()  # loads the modules
    job = f"Three tests of single genes, {name}, {len(counts):,} x {len(sheet)} counts"
    with tempfile.TemporaryDirectory() as folder:
        script, *files = (Path(folder, n) for n in ("a.R", "counts.csv", "sheet.csv", "q.csv"))
        script.write_text(_SCRIPT)
        counts.to_csv(files[0])
        sheet.to_csv(files[1], index=False)
        for peer, package, call, repeats, target in [
            ("limma-voom", "edgeR", "limma(voom)", 3, "5x"),
            ("voom with quality weights", "edgeR", "limma(voomWithQualityWeights)", 2, "20x"),
            ("DESeq2, likelihood ratios", "DESeq2", "deseq()", 1, "50x"),
        ]:
            tests, seconds = timed(ours, repeats)
            if not (program := rscript(package)):
                yield Row(job, seconds, peer, None, target)
                continue
            printed = process(program, script, package, call, repeats, *files)[0]
            answers = agreement(tests, pd.read_csv(files[2]))
            yield Row(job, seconds, peer, float(printed), target, answers)
