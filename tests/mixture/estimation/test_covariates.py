import numpy as np
import pandas as pd

from bayescycle.mixture.estimation.covariates import CovariateCoding

GENES = np.array(list("abcdef"))
TABLE = pd.DataFrame(
    {
        "length ~ `kb` + 1": [1.0, 2, 4, 8, 16, 32],
        "kind": ["rna", "coding", "other", "coding", "rna", "other"],
        "imprinted": [True, True, False, False, False, False],
        "species": "mouse",
    },
    GENES,
)


def raw(coding, table):
    return coding.encode(table, GENES) * coding.scales + coding.centres


def test_columns_are_sorted_and_categories_lose_their_first_level():
    coding = CovariateCoding.learn(TABLE, GENES)
    assert coding.names == ["imprinted", "kind=other", "kind=rna", "length ~ `kb` + 1"]
    expected = [[1, 1, 0, 0, 0, 0], [0, 0, 1, 0, 0, 1], [1, 0, 0, 0, 1, 0], [1, 2, 4, 8, 16, 32]]
    np.testing.assert_allclose(raw(coding, TABLE).T, expected, atol=1e-12)


def test_new_genes_keep_the_coding_and_lack_it_for_a_new_or_absent_value():
    coding = CovariateCoding.learn(TABLE, GENES)
    new = TABLE.assign(kind=["rna", "viral", None, "rna", "rna", "rna"]).drop("f")
    coded = raw(coding, new)
    assert np.isfinite(coded).all(axis=1).tolist() == [True, False, False, True, True, False]
    np.testing.assert_allclose(coded[3], [0, 0, 1, 8], atol=1e-12)


def test_a_single_category_gives_no_column():
    table = TABLE[["species"]]
    assert CovariateCoding.learn(table, GENES).encode(table, GENES).shape == (6, 0)
