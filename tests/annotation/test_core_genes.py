import pytest

from bayescycle.annotation.core_genes import core_genes, find_core_genes

OTHERS = [f"g{i}" for i in range(100)]


@pytest.mark.parametrize("species", ["human", "mouse", "budding yeast"])
@pytest.mark.parametrize("by", ["identifier", "symbol", "name"])
def test_each_species_is_found_by_identifier_symbol_or_name(species, by):
    own = core_genes().query("species == @species")
    if by == "name":
        found = find_core_genes(OTHERS, [*own["symbol"], *[""] * (100 - len(own))])
    else:
        found = find_core_genes([*own[by].str.replace(r"^(ENS.*)", r"\1.3", regex=True), *OTHERS])
    assert set(found["species"]) == {species}
    assert found["symbol"].tolist() == own["symbol"].tolist()
    assert found["row"].tolist() == list(range(len(own)))


def test_a_small_panel_with_an_older_symbol():
    found = find_core_genes(["Actb", "Arntl", "Per2", "Per2", "Cdk1"])
    assert found[["species", "process", "symbol", "gene", "row"]].to_numpy().tolist() == [
        ["mouse", "clock", "Bmal1", "Arntl", 1],
        ["mouse", "clock", "Per2", "Per2", 2],
        ["mouse", "clock", "Per2", "Per2", 3],
    ]


def test_another_species_with_a_few_of_the_symbols_has_none():
    assert find_core_genes(["CRY1", "CRY2", "PER1", "CDC6", "MCM2", *OTHERS]).empty
    assert find_core_genes(OTHERS).empty
