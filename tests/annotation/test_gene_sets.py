import gzip

import pandas as pd
import pytest

from bayescycle.annotation.gene_sets import read_gene_sets
from bayescycle.annotation.matching import Matcher, match_sets
from bayescycle.errors import InputError

GENES = ["SET", "A1", "B2", "C3"]
SETS = {"one, two": ["SET", "A1"], "é": ["A1", "B2", "other"]}
PAIRS = [(gene, name) for name, genes in SETS.items() for gene in genes]
GMT = "one, two\thttp://x\tSET\tA1\t\r\né\t\tA1\tB2\tother\r\n\r\n"
FILES = {
    "sets.gmt": GMT,
    "c2.v7.1.GMT.gz": GMT,
    "plain.tsv": "gene\tset\n" + "".join(f"{g}\t{s}\n" for g, s in PAIRS) + "C3\t\nC3\tNA\n",
    "reversed.csv": "set;symbol\n" + "".join(f"{s};{g}\n" for g, s in PAIRS),
    "capitals.csv": "SET;GENE\n" + "".join(f"{s};{g}\n" for g, s in PAIRS),
    "no_header.tsv": "".join(f"{g}\t{s}\n" for g, s in PAIRS),
    "no_header_reversed.tsv": "".join(f"{s}\t{g}\n" for g, s in PAIRS),
    "own_header.tsv": "locus\tfamily\n" + "".join(f"{g}\t{s}\n" for g, s in PAIRS),
    "biomart.tsv": "Gene stable ID\tGO term accession\tGene name\tGO term name\n"
    + "".join(f"ENSG0000000000{i}\tGO:{len(s)}\t{g}\t{s}\n" for i, (g, s) in enumerate(PAIRS)),
}


@pytest.mark.parametrize("name", FILES)
def test_every_form_of_file_gives_the_same_sets(tmp_path, name):
    raw = FILES[name].encode("utf-8-sig")
    (tmp_path / name).write_bytes(gzip.compress(raw) if name.endswith(".gz") else raw)
    assert read_gene_sets(tmp_path / name, GENES) == SETS


def test_frames_and_mappings():
    frame = pd.DataFrame(PAIRS, columns=["gene", "pathway"])
    for source in (SETS, frame, frame.set_index("gene"), pd.DataFrame(PAIRS)):
        assert read_gene_sets(source, GENES) == SETS
    entrez = pd.DataFrame({"member": [2, 3, 999, 998], "set": ["a", "a", "b", "b"]})
    assert read_gene_sets(entrez, ["1", "2", "3"]) == {"a": ["2", "3"], "b": ["999", "998"]}
    assert read_gene_sets({7: [2.0, 3, None]}, ["2", "3"]) == {"7": ["2", "3"]}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({}, "list no gene"),
        ({"A1": "a set"}, "a list of genes"),
        (["A1"], "from a list"),
        (pd.DataFrame({"gene": GENES}), "cannot tell which"),
        (pd.DataFrame({"gene": GENES, "member": [0, 1, 1, 0]}), "cannot tell which"),
        (pd.DataFrame({"up": GENES[:2], "down": GENES[2:]}), "cannot tell which"),
        (pd.DataFrame({"gene": GENES, "a": "x", "b": "y"}), "cannot tell which"),
        (pd.DataFrame({"gene": ["x", "y"], "set": "s"}), "0 match.*sets have 'x', 'y'"),
    ],
)
def test_unusable_sets_get_a_message(source, message):
    with pytest.raises(InputError, match=message):
        read_gene_sets(source, GENES)


def test_gmt_under_another_name_is_not_misread(tmp_path):
    (tmp_path / "sets.txt").write_text(GMT, encoding="utf-8")
    with pytest.raises(InputError, match=r"ends in \.gmt"):
        read_gene_sets(tmp_path / "sets.txt", GENES)


def test_a_few_chance_matches_are_refused_but_a_small_panel_is_not():
    genome = [f"g{i}" for i in range(1000)]
    with pytest.raises(InputError, match=r"503 genes.* 3 match.*'x0'.*'g0'.*--names"):
        read_gene_sets({"s": genome[:3] + [f"x{i}" for i in range(500)]}, genome)
    assert read_gene_sets({"s": genome}, genome[:3])
    assert read_gene_sets({"s": genome[:3]}, genome)


def test_versions_and_case_are_ignored_but_the_exact_case_wins():
    matcher = Matcher(["ENSG00000000001.7", "ENSG00000000002", "Dl", "dl", "x"], [*"abcd", "Per1"])
    asked = ["ENSG00000000001", "ensg00000000002.3", "dl", "DL", "PER1", "x.1", ""]
    assert [matcher.rows(text) for text in asked] == [[0], [1], [3], [2, 3], [4], [], []]


def test_probes_of_one_gene_count_once_when_the_sets_go_by_name():
    matcher = Matcher(["p1", "p2", "p3", "p3"], ["A", "A", "", ""])
    for members, genes, inside in [(["a", "A"], 2, 1), (["p1", "p2", "p3", "p3"], 3, 3)]:
        membership = match_sets({"s": members}, matcher)[2]
        assert (membership.shape[1], membership.sum()) == (genes, inside)


def test_no_line_of_a_gmt_file_is_lost_to_a_repeated_name(tmp_path):
    lines = ["a\tna\tA1", "b\tR1\tA1", "a\tna\tB2", "b\tR2\tB2"]
    (tmp_path / "sets.gmt").write_text("\n".join(lines), encoding="utf-8")
    sets = read_gene_sets(tmp_path / "sets.gmt", ["A1", "B2"])
    assert sets == {"a": ["A1", "B2"], "b (R1)": ["A1"], "b (R2)": ["B2"]}
