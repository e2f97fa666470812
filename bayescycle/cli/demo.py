"""Run both analyses on simulated data, and keep the inputs as examples."""

from argparse import ArgumentParser, Namespace
from contextlib import chdir
from pathlib import Path

from bayescycle.cli import cluster, cycle, running

_JOBS = {
    "daily": (
        cycle,
        "simulated_daily_counts.csv --samples daily_samples.csv",
        "Simulated data: counts of 5,000 invented genes over one day, with three animals at each "
        "time, sharp waves, unequal depths and two batches. Nothing here is a biological finding.",
    ),
    "cycle": (
        cycle,
        "simulated_culture.csv --markers markers.txt",
        "Simulated data: 18 markers with the parameters of Table 1 of Liu et al. (2004), among "
        "2,000 invented genes. Nothing here is a biological finding.",
    ),
    "cluster": (
        cluster,
        "simulated_vein_grafts.csv --samples samples.csv",
        "Simulated data: vein grafts under two flows, in three replicates, after the design of "
        "Wang et al. (2012). Nothing here is a biological finding.",
    ),
}

_TITLES = {"daily": "A daily rhythm", "cycle": "A released culture", "cluster": "Two environments"}


def add_options(parser: ArgumentParser) -> None:
    """Add the options of `demo`."""
    parser.add_argument(
        "--out", default="bayescycle-demo", metavar="DIR", help="(default: bayescycle-demo)"
    )


@running.less_garbage_collection()
def run(options: Namespace) -> None:
    """Simulate the inputs, and run the two commands on them just as a user would."""
    from bayescycle.report.files import output_folder
    from bayescycle.report.page import Block, Links, Page

    pages, sections = {}, dict[str, list[Block]]()
    with output_folder(options.out, ["report.html"]) as draft, chdir(draft):
        _write_inputs()
        for name, (command, arguments, banner) in _JOBS.items():
            parser = ArgumentParser()
            command.add_options(parser)
            verb = command.__name__.rpartition(".")[2]
            chosen = parser.parse_args([*arguments.split(), "--out", name], Namespace(command=verb))
            Path(name).mkdir()
            pages[name] = page = command.analyse(chosen, Path(name), banner)
            sections[_TITLES[name]] = [
                Links({"Open the full report": f"{name}/report.html"}),
                banner,
                f"To run it again, in this folder: bayescycle {verb} {arguments} --out my-{name}",
            ]
        findings = [f"{_TITLES[name]}. {page.findings[0]}" for name, page in pages.items()]
        index = Page("Demonstration", findings, [], sections, "both commands", "Simulated data")
        index.write(Path())
    for name, page in pages.items():
        print(page.banner)
        running.show(page, Path(options.out, name))
        print()
    print(f"The simulated inputs are in {options.out}, as examples of the format.")


def _write_inputs() -> None:
    import pandas as pd

    from bayescycle.report.files import write_csv
    from bayescycle.studies.cultures import hela_markers, random_genes, simulate_culture
    from bayescycle.studies.rhythms import simulate_rhythm
    from bayescycle.studies.vein_grafts import simulate_vein_grafts

    day = simulate_rhythm(batches=2).data
    names = [f"animal{number}" for number in range(1, len(day.samples) + 1)]
    counts = pd.DataFrame(day.counts, pd.Index(day.genes, name="gene"), names)
    write_csv(counts.astype(int).reset_index(), "simulated_daily_counts.csv")
    clock = [f"ZT{time:g}" for time in day.times]
    sheet = {"sample": names, "time": clock, "batch": day.sheet["batch"]}
    write_csv(pd.DataFrame(sheet), "daily_samples.csv")

    markers, others = hela_markers(), random_genes(2000, cycling=0.1)
    genes = pd.concat([markers, others]).fillna({"correlation": 0.3, "shock": 0, "shock_time": 1})
    culture = simulate_culture(genes, seed=1).data
    table = culture.to_frame().set_axis([f"{time:g}h" for time in culture.times], axis=1)
    write_csv(table.round(3).reset_index(), "simulated_culture.csv")
    Path("markers.txt").write_text("".join(f"{gene}\n" for gene in markers.index), encoding="utf-8")

    grafts = simulate_vein_grafts(3000, replicates=3, sample_noise=0.05).data
    names = [f"graft{number}" for number in range(1, len(grafts.samples) + 1)]
    table = grafts.to_frame().set_axis(names, axis=1)
    write_csv(table.round(3).reset_index(), "simulated_vein_grafts.csv")
    days = [f"{time:g}d" for time in grafts.times]
    write_csv(grafts.design.assign(sample=names, time=days), "samples.csv")
