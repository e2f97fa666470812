"""Draw the guide's figures from the public data in BAYESCYCLE_DATA (docs/validation.md)."""

import os
from pathlib import Path

import matplotlib.pyplot as plt

import bayescycle as bc

PUBLIC = Path(os.environ["BAYESCYCLE_DATA"])


def read(name, time_unit):
    table, sheet = (PUBLIC / f"{name}.{end}" for end in ("expression.csv.gz", "samples.csv"))
    return bc.read(table, samples=sheet, time_unit=time_unit)


def save(name):
    plt.savefig(Path(__file__).with_name(f"{name}.png"), dpi=100)
    plt.close()


def three_panels():
    return plt.subplots(1, 3, figsize=(9, 2.8), layout="constrained")[1]


liver = bc.find_cycling(read("rhythms/liver_diet", "h"), reference="NC")
liver.plot_genes(["Arntl", "Nr1d1", "Dbp"], axes=three_panels())
save("clock_genes")

liver.plot_heat_map("NC", ax=plt.subplots(figsize=(5, 3.5), layout="constrained")[1])
save("peaks")

hela = bc.RandomPeriods().fit(bc.read(PUBLIC / "cycle/hela_markers.csv.gz", time_unit="h"))
hela.plot_genes(["PCNA", "TOP2A", "PLK"], axes=three_panels())
save("fading")

starved = bc.find_differences(read("perturbations/cglabrata", "min"))
starved.plot_groups([1, 2, 3], axes=three_panels())
save("difference_groups")

bc.EnvironmentMixture().fit(starved.data).plot_environments()
save("clusters")
