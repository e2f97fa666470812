import numpy as np
import pandas as pd
import pytest

import bayescycle as bc
from bayescycle.data.identifiers import GeneIndex
from bayescycle.data.readers.gene_annotations import read_covariates, read_gene_list

GENES = ["CLB2", "007", "Café 1", "a,b", "other"]
KNOWN = GeneIndex(GENES)


@pytest.mark.parametrize(
    "content",
    [
        "CLB2\n007\nCafé 1",
        "\ufeffCLB2 \r\n\r\n007\r\nCafé 1\r\n",
        "CLB2\n007\nCafé 1\n".encode("cp1252"),
        "CLB2, 007, Café 1\n",
        "CLB2;007\nCafé 1\n",
        "CLB2 007\nCafé 1\n",
        "# cyclins, mostly\nCLB2  # G2\n007\nCafé 1\n",
        '"x"\n"CLB2"\n"007"\n"Café 1"\n',
        "phase,Gene\nG2,CLB2\nG1,007\nS,Café 1\n",
    ],
)
def test_lists_as_people_type_them(write, content):
    assert read_gene_list(str(write(content, "markers")), KNOWN) == GENES[:3]


def test_lists_in_the_option_or_a_workbook(tmp_path):
    assert read_gene_list("CLB2, 007,typo,", KNOWN) == ["CLB2", "007", "typo"]
    assert read_gene_list("a,b", KNOWN) == ["a,b"]
    assert len(read_gene_list(",".join(["CLB2"] * 999), KNOWN)) == 999
    pd.DataFrame({"marker": GENES}).to_excel(tmp_path / "list.xlsx", index=False)
    assert read_gene_list(str(tmp_path / "list.xlsx"), KNOWN) == GENES


def test_an_absent_or_empty_list_is_refused(write):
    with pytest.raises(bc.InputError, match=r"no file markers\.txt"):
        read_gene_list("markers.txt", KNOWN)
    with pytest.raises(bc.InputError, match="lists no gene"):
        read_gene_list(str(write("# none\n")), KNOWN)


def test_covariates(write):
    path = write("gc;orf;kind\n0,5;007;a\nNA;CLB2;\n0,25;other;b\n")
    table = read_covariates(path, GENES)
    assert list(table.index) == ["007", "CLB2", "other"]
    np.testing.assert_array_equal(table["gc"], [0.5, np.nan, 0.25])
    assert list(table["kind"].fillna("?")) == ["a", "?", "b"]
    with pytest.raises(bc.InputError, match="same identifiers"):
        read_covariates(path, ["x"])


def test_a_gene_set_gives_its_genes_that_are_in_the_data(write):
    path = write("other\tna\tCLB2\tabsent\t007\t\n", "sets.gmt")
    assert read_gene_list(str(path), KNOWN) == ["CLB2", "007"]


ENSEMBL = "id,Gene Symbol,0,4\nENSG00000000001.7,PER1,1,2\nENSG00000000002.1,NA,3,4\nPER1,x,5,6\n"


def test_a_column_of_symbols_names_the_genes(read):
    data = read(ENSEMBL)
    assert list(data.labels) == ["PER1", "ENSG00000000002.1", "x"]
    assert list(data.select(["x", "ENSG00000000001", "ENSG00000000002.9"]).values[:, 0]) == [
        5,
        1,
        3,
    ]
    assert list(data.select(["PER1", "x"]).names) == ["x"]
    long = "id,symbol,time,value\na,A,0,1\nb,B,0,2\na,A,4,3\nb,B,4,5\n"
    assert list(read(long).names) == ["A", "B"]
    assert read("id,Description,0,4\na,a kinase,1,2\nb,a porin,3,4\n").names is None


@pytest.mark.parametrize(
    "names",
    [
        "Gene stable ID,Gene description,Gene name\nENSG00000000002,a clock gene,CRY1\n",
        "ENSG00000000002\tCRY1\nENSG00000000003\tCRY2\n",
        {"ENSG00000000002.3": "CRY1"},
    ],
)
def test_names_from_a_table(read, write, names):
    names = write(names, "names.txt") if isinstance(names, str) else names
    assert list(read(ENSEMBL, names=names).names) == ["", "CRY1", ""]
