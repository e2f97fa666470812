import bz2
import gzip
import lzma

import numpy as np
import pytest

import bayescycle as bc

ROWS = [
    "gene,0,2,4,6",
    "mt-Co1,0.5,-1.25,1234.5,2",
    "007,1.5,0.75,0.25,",
    "NA,2.25,0.5,1.75,-1",
    "Café,1,2,3,4.125",
    "1-Mar,4,3,2,1",
]
CLEAN = "\n".join(ROWS) + "\n"
GENES = ["mt-Co1", "007", "NA", "Café", "1-Mar"]
VALUES = [
    [0.5, -1.25, 1234.5, 2],
    [1.5, 0.75, 0.25, np.nan],
    [2.25, 0.5, 1.75, -1],
    [1, 2, 3, 4.125],
    [4, 3, 2, 1],
]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def each_row(change):
    return "".join(change(number, row.split(",")) + "\n" for number, row in enumerate(ROWS))


def with_column(name, cell, first=False):
    def change(number, cells):
        extra = [cell(number) if number else name]
        return ",".join(extra + cells if first else cells + extra)

    return each_row(change)


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",\n", ",NA\n").replace(",", "   "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u00a0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "typographic minus": CLEAN.replace(",-", ",−"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "all quoted": each_row(lambda _, cells: ",".join(f'"{cell}"' for cell in cells)),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators in the header": CLEAN.replace("\n", ",,\n", 1),
    "trailing separators below the header": ROWS[0] + "\n" + ",\n".join(ROWS[1:]) + ",\n",
    "trailing blanks trimmed": CLEAN.replace(",\n", "\n"),
    "title": "Table S1. Expression, as measured\n\n" + CLEAN,
    "padded title": "Table S1,,,,\nExported,2024-01-05,,,\n,,,,\n" + CLEAN,
    "comments": '# a "remark, with, many, commas, in it\n' + CLEAN.replace("\nNA", "\n# x, y\nNA"),
    "commented header": "#" + CLEAN,
    "empty rows": CLEAN.replace("\nNA", "\n\n,,,,\n   \nNA") + ",,,,\n\n",
    "header repeated": CLEAN.replace("\nNA", f"\n{ROWS[0]}\nNA"),
    "total": CLEAN + "Total,9.25,5,1241.5,6.125\n",
    "units row": CLEAN.replace("\n", "\n,log2,log2,log2,log2\n", 1),
    "units row of dashes": CLEAN.replace("\n", "\n,-,-,-,-\n", 1),
    "empty corner": CLEAN.removeprefix("gene"),
    "R row names": CLEAN.removeprefix("gene,"),
    "time in the corner": CLEAN.replace("gene", "Time"),
    "empty first column": with_column("", lambda _: "", first=True),
    "row numbers": with_column("", str, first=True),
    "description": with_column("description", lambda n: f'"5\' UTR, part {n}"', first=True),
    "length": with_column("Length", lambda n: str(100 * n)),
    "unknown score": with_column("my score", lambda n: str(n / 3)),
    "fold change": with_column("log2FoldChange", lambda n: str(n / 3)),
    "reversed": each_row(lambda _, cells: ",".join(cells[::-1])),
    "PCL": "UID,NAME,GWEIGHT,0,2,4,6\nEWEIGHT,,,1,1,1,1\n"
    + "".join(row.replace(",", ",text,1,", 1) + "\n" for row in ROWS[1:]),
    "GCT": "#1.2\n5\t4\nName\tDescription\t0\t2\t4\t6\n"
    + "".join(row.replace(",", ",na,", 1).replace(",", "\t") + "\n" for row in ROWS[1:]),
    "samples in rows": "".join(
        ",".join(cells) + "\n"
        for cells in zip(*(row.replace("gene", "time").split(",") for row in ROWS), strict=True)
    ),
    **{
        f"missing as {word}": CLEAN.replace(",\n", f",{word}\n")
        for word in ["NA", "NaN", "null", "n/a", "#DIV/0!", "#N/A", " ", "-", "Inf"]
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_like_the_clean_file(read, form):
    data = read(FORMS[form])
    assert list(data.genes) == GENES
    assert list(data.times) == [0, 2, 4, 6]
    np.testing.assert_array_equal(data.values, VALUES)


@pytest.mark.parametrize(("ending", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files(write, ending, module):
    packed = module.compress(CLEAN.encode())
    data = bc.read(write(packed, f"table.csv.{ending}"), transform="none")
    np.testing.assert_array_equal(data.values, VALUES)
    with pytest.raises(bc.InputError, match="damaged"):
        bc.read(write(packed[:-12], f"table.csv.{ending}"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no table"),
        (ROWS[0], "no gene below"),
        ("\n".join(ROWS[1:]), "not a header"),
        ("gene1,0.1,0.5,0.7\ngene2,1,2,3\n", "not a header"),
        (CLEAN.replace("0.75", "about 1"), r"row 3, column '2' holds 'about 1'.*--missing"),
        (CLEAN.replace("Café", "Café, a gene"), "row 5 has 6 cells"),
        (CLEAN.replace("Café", '"Café'), "row 5 is never closed"),
        (CLEAN.replace("007", '"007').replace("Café", 'Café"'), "row 3 is never closed"),
        (CLEAN[:-5], "stops in the middle of row 6"),
        ("0,2,4\n0.5,1.5,2.5\n1.5,0.5,3.5\n", "--gene-column"),
        ("gene,0,2\nA,1,2,3\nB,2,3,4\n", "column 4 has numbers and no header"),
        ("gene,0,0\nA,1,2\n", "at least two times"),
        ("gene,0,2\nA,,\n", "Every value is missing"),
        (bytes(range(256)) * 4, "table.csv"),
    ],
)
def test_bad_files_are_refused_with_the_cause(read, content, message):
    with pytest.raises(bc.InputError, match=message):
        read(content)


def test_a_mark_that_could_be_either_is_asked_about(read):
    table = "gene;0;1\nA;1,234;5\nB;7;2,500\n"
    with pytest.raises(bc.InputError, match=r"'1,234'.*--decimal"):
        read(table)
    assert read(table, decimal=",").values[0, 0] == 1.234
    assert read(table, decimal=".").values[0, 0] == 1234


def test_counts_grouped_by_points_are_asked_about(read):
    table = "gene;0;1;2\nA;1.234;5;12.000\nB;7;2.500;3.001\nC;1.100;0;999\n"
    with pytest.raises(bc.InputError, match="--decimal"):
        read(table)
    assert list(read(table, decimal=",").values[0]) == [1234, 5, 12000]


def test_options_settle_missing_words_and_encodings(read):
    assert np.isnan(read(CLEAN.replace("0.75", "<LOD"), missing="<LOD").values[1, 1])
    assert np.isnan(read(CLEAN, missing=["4"]).values[4, 0])
    assert read("gene,0,1\nген,1,2\n".encode("cp1251"), encoding="cp1251").genes[0] == "ген"


def test_odd_identifiers_come_back_exactly_and_duplicates_stay_apart(read):
    genes = [
        "temp",
        "1e5",
        "0012",
        "TRUE",
        "#N/A",
        "#7",
        "=1+1",
        "a;b",
        "Ct",
        "time",
        "娇",
        "x",
        "x",
    ]
    data = read("gene,0,1\n" + "".join(f"{gene},{i},20\n" for i, gene in enumerate(genes)))
    assert list(data.genes) == genes
    assert list(data.select("x").values[:, 0]) == [11, 12]


def test_numbers_can_be_identifiers(read):
    assert list(read("entrez,0,1\n007,1,2\n1017,2,1\n").genes) == ["007", "1017"]
    assert list(read("SPOT,Gene Symbol,0h,1h\n1,ZFX,1,2\n2,,2,1\n").genes) == ["ZFX", ""]


def test_a_file_longer_than_one_block(read, monkeypatch):
    monkeypatch.setattr("bayescycle.data.readers.delimited._BLOCK", 4096)
    rows = [f"g{i},{i},1\n" for i in range(2000)]
    for encoding in ("utf-8", "utf-16", "cp1252"):
        data = read("".join(["gene,0,1\n", *rows, "é,3,4\n"]).encode(encoding))
        assert (len(data.genes), data.genes[-1], data.values[1999, 0]) == (2001, "é", 1999)


GEO = """!Series_title\t"A, b; c"

!Sample_title\t"{}"\t"{}"\t"{}"
!Sample_characteristics_ch1\t"{key}: 0 h"\t"{key}: 30 min"\t"{key}: 2 h"
!series_matrix_table_begin
"ID_REF"\t"GSM11"\t"GSM12"\t"GSM15"
"1_at"\t1.5\t2\tnull
"2_at"\t3\t4\t5
!series_matrix_table_end
"""


def test_geo_series_take_times_from_their_samples_or_ask(read):
    assert list(read(GEO.format("a", "b", "c", key="time")).times) == [0, 30, 120]
    assert list(read(GEO.format("liver 4h", "liver 0h", "liver 8h", key="x")).values[1]) == [
        4,
        3,
        5,
    ]
    numbered = GEO.format("T1", "T2", "T3", key="x")
    with pytest.raises(bc.InputError, match=r"'T1'.*--times"):
        read(numbered)
    assert list(read(numbered, times=[0, 25, 50]).genes) == ["1_at", "2_at"]
    assert list(read(numbered, "title,time\nT3,0\nT2,1\nT1,2\n").values[1]) == [5, 4, 3]


def test_feature_counts(read):
    table = (
        '# Program:featureCounts; Command:"featureCounts" "-o"\n'
        "Geneid\tChr\tStart\tEnd\tStrand\tLength\tbam/a.bam\tbam/b.sorted.bam\n"
        "G1\t1;1\t5;90\t40;99\t+;+\t46\t3\t9\nG2\t1\t200\t300\t-\t101\t7\t0\n__no_feature\t\t\t\t\t\t5\t5\n"
    )
    assert read(table, "sample,time\nb,0\na,1\n").values.tolist() == [[9, 3], [0, 7]]
