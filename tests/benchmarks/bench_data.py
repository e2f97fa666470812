"""Start-up, reading, writing and enrichment, and their growth with the number of genes."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import bayescycle as bc
from bayescycle.report.files import write_csv
from tests.benchmarks.harness import Row, python_process, timed


def table(genes, times):
    values = np.random.default_rng(0).normal(size=(genes, times)).round(4)
    return pd.DataFrame(values, pd.Index([f"gene{i}" for i in range(genes)], name="gene"))


def agreement(ours, theirs):
    return f"largest difference {np.abs(ours - theirs).max():.1g}"


def bench_start_up():
    def fastest(*arguments):
        return min(python_process(*arguments)[1] for _ in range(3))

    # Public names load on first use, so a bare import would time next to nothing.
    yield Row(
        "Import all that `find_cycling` needs", fastest("-c", "from bayescycle import find_cycling")
    )
    yield Row("--help", fastest("-m", "bayescycle", "--help"))


def bench_reading():
    """Ours also finds the layout, chooses a transform and checks every gene and sample."""
    with tempfile.TemporaryDirectory() as folder:
        for name, genes, write, read in [
            ("CSV", 44_158, pd.DataFrame.to_csv, pd.read_csv),
            ("csv.gz", 44_158, pd.DataFrame.to_csv, pd.read_csv),
            ("xlsx", 10_000, pd.DataFrame.to_excel, pd.read_excel),
        ]:
            path = Path(folder) / f"table.{name.lower()}"
            write(table(genes, 47), path)
            data, seconds = timed(lambda path=path: bc.read(path), 3)
            frame, peer = timed(lambda path=path, read=read: read(path, index_col=0), 3)
            answers = agreement(data.values, frame.to_numpy())
            yield Row(
                f"Read {name}, {genes:,} x 47",
                seconds,
                f"pandas.{read.__name__}",
                peer,
                "",
                answers,
            )


def bench_writing():
    frame = table(44_158, 47)
    with tempfile.TemporaryDirectory() as folder:
        text = Path(folder) / "table.csv"
        _, peer = timed(lambda: frame.to_csv(text), 3)
        _, seconds = timed(lambda: write_csv(frame.reset_index(), text), 3)
        answers = agreement(pd.read_csv(text, index_col=0).to_numpy(), frame.to_numpy())
        yield Row("Write CSV, 44,158 x 47", seconds, "DataFrame.to_csv", peer, "", answers)


def bench_file_for_each_sample():
    rng, seconds = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"s{number}.txt") for number in range(500)]
        for path in paths:
            counts = rng.poisson(50, 20_000)
            path.write_text("".join(f"gene{i}\t{count}\n" for i, count in enumerate(counts)))
        for some in (paths[:50], paths):
            sheet = pd.DataFrame({"sample": [path.stem for path in some], "time": range(len(some))})
            seconds.append(timed(lambda some=some, sheet=sheet: bc.read(some, sheet), 2)[1])
    yield Row("Read 500 files of 20,000 genes", seconds[1], "50 files", seconds[0], "at least 0.1x")


def bench_enrichment():
    rng, analysis = (
        np.random.default_rng(0),
        bc.find_cycling(bc.studies.simulate_rhythm(20_000).data),
    )
    genes = analysis.genes["gene"].to_numpy()
    sets = {f"set{k}": rng.choice(genes, rng.integers(10, 200), False) for k in range(10_000)}
    fewer, seconds = (
        timed(lambda some=some: bc.enrich(analysis, some), 2)[1]
        for some in (dict(list(sets.items())[:1000]), sets)
    )
    yield Row(
        "Enrichment, 20,000 genes, 10,000 sets", seconds, "1,000 sets", fewer, "at least 0.1x"
    )


def bench_growth():
    with tempfile.TemporaryDirectory() as folder:
        for genes, times in [(44_000, 47), (440_000, 47), (15_000, 14), (150_000, 14)]:
            path = Path(folder) / "table.csv"
            write_csv(table(genes, times).reset_index(), path)
            _, seconds, peak = python_process("-m", "bayescycle", "check", path)
            yield Row(
                f"check, {genes:,} x {times}", seconds, target="linear in genes", peak_mb=peak
            )
