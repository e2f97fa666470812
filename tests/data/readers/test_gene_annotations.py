import numpy as np
import pandas as pd
import pytest

import bayescycle as bc
from bayescycle.data.readers.gene_annotations import read_covariates, read_gene_list

GENES = ["CLB2", "007", "Café 1", "a,b", "other"]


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
    assert read_gene_list(str(write(content, "markers")), GENES) == GENES[:3]


def test_lists_in_the_option_or_a_workbook(tmp_path):
    assert read_gene_list("CLB2, 007,typo,", GENES) == ["CLB2", "007", "typo"]
    assert read_gene_list("a,b", GENES) == ["a,b"]
    assert len(read_gene_list(",".join(["CLB2"] * 999), GENES)) == 999
    pd.DataFrame({"marker": GENES}).to_excel(tmp_path / "list.xlsx", index=False)
    assert read_gene_list(str(tmp_path / "list.xlsx"), GENES) == GENES


def test_an_absent_or_empty_list_is_refused(write):
    with pytest.raises(bc.InputError, match=r"no file markers\.txt"):
        read_gene_list("markers.txt", GENES)
    with pytest.raises(bc.InputError, match="lists no gene"):
        read_gene_list(str(write("# none\n")), GENES)


def test_covariates(write):
    path = write("gc;orf;kind\n0,5;007;a\nNA;CLB2;\n0,25;other;b\n")
    table = read_covariates(path, GENES)
    assert list(table.index) == ["007", "CLB2", "other"]
    np.testing.assert_array_equal(table["gc"], [0.5, np.nan, 0.25])
    assert list(table["kind"].fillna("?")) == ["a", "?", "b"]
    with pytest.raises(bc.InputError, match="same identifiers"):
        read_covariates(path, ["x"])
