"""What the `cluster` report says, and what it leaves out."""

import html
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayescycle as bc
from bayescycle.curves.base import Curve
from bayescycle.noise.base import Covariance
from bayescycle.report.family_words import covariance_in_words, curve_in_words
from bayescycle.studies.vein_grafts import PAPER_TIMES, simulate_vein_grafts
from tests.report.examples import run

QUICK = ("--mean", "legendre:2,log", "--covariance", "ar1", "--noise", "student-t:5", "--starts", 1)


def sections(out):
    """Each section's text, with a bar between its cells."""
    page = (out / "report.html").read_text(encoding="utf-8")
    return {
        name: html.unescape(re.sub(r"(\s*<[^>]*>\s*)+", "|", text))
        for name, text in re.findall(r'(?s)<section id="(\w+)">(.*?)</section>', page)
    }


@pytest.fixture(scope="module")
def grafts():
    return simulate_vein_grafts(300, times=PAPER_TIMES, replicates=3, noise=0.25).data


def test_the_findings_count_what_is_undecided_and_not_analysed(grafts, tmp_path):
    values = grafts.values.copy()
    values[:7], values[7:40] = 1.0, np.random.default_rng(0).normal(0, 0.25, values[7:40].shape)
    out = run("cluster", replace(grafts, values=values), tmp_path, *QUICK, "--clusters", 3)
    found, responds = sections(out), pd.read_csv(out / "genes.csv")["responds"].value_counts()
    first = found["findings"].split("|")[2]
    assert first.startswith("Of 293 genes")
    assert "The rest are undecided" in first
    assert first.endswith("7 more genes were not analysed (constant).")
    assert f"over time?|{responds[True]}|{responds[False]}|7|" in found["tests_of_single_genes"]

    methods = found["methods"]
    assert "Legendre polynomial of order 2 in log time" in methods
    assert "Student t distribution with 5 degrees of freedom" in methods
    assert not re.search(r"legendre:|ar1|student-t|candidates|prior|\w_\w", methods)
    assert "choice_of_model" not in found


def test_the_least_p_value_of_a_bootstrap_is_a_bound(grafts, tmp_path):
    options = ("--clusters", 2, "--test-method", "bootstrap", "--resamples", 19, "--fdr", 0.01)
    out = run("cluster", grafts, tmp_path, *QUICK, *options)
    tests, found = pd.read_csv(out / "tests.csv"), sections(out)
    least = np.isclose(tests["p_value"], 0.05) & (tests["test"] == "environment")
    assert least.any()
    assert re.search(r"\|undecided\|[\d.]+\|≤ 0.05\|≤ ", found["clusters_between_environments"])
    assert "no p-value can be as low as 0.01" in found["warnings"]
    assert "with 19 resamples" in found["methods"]


def test_one_cluster_in_one_unreplicated_environment_has_no_idle_sections(tmp_path):
    data = bc.TimeCourse.from_arrays(np.random.default_rng(0).normal(size=(200, 4)), range(4))
    found = sections(run("cluster", data, tmp_path, *QUICK, "--clusters", 1))
    idle = {"clusters_between_environments", "between_clusters", "memberships", "gene_sets"}
    assert not idle & set(found)
    assert not re.search("each environment|compared|stability|start", found["methods"])


def test_tests_that_cannot_be_made_get_one_sentence_and_no_table(grafts, tmp_path):
    data = grafts.take_samples(grafts.sample_table.replicate == 0)
    found = sections(run("cluster", data, tmp_path, *QUICK, "--clusters", 3))
    assert "could not be tested: too few replicates" in found["findings"]
    assert "Does the cluster differ" not in found["clusters_between_environments"]
    assert "between_clusters" not in found


def test_every_family_of_the_command_has_words():
    stages = "stages:logistic,5,(legendre:1)"
    for kind, in_words in [(Curve, curve_in_words), (Covariance, covariance_in_words)]:
        own = {n for n, family in kind.known().items() if family.__module__[:11] == "bayescycle."}
        for name in own - {"parametric", "free-covariance"}:
            family = kind.parse(stages if name == "stages" else name)
            assert not in_words(family).endswith(f" {family}")
