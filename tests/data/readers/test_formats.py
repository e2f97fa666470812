"""Small files in the forms that pipelines and instruments write."""

import datetime
import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest

import bayescycle as bc

CELLS = [(environment, time) for environment in ("ko", "wt") for time in (0, 4, 12)]
SAMPLES = [f"{environment}_{time}h" for environment, time in CELLS]
GENES = [f"ENSG{i:011}.2" for i in range(5)]
COUNTS = np.random.default_rng(0).integers(20, 900, (5, 6))
SHEET = pd.DataFrame(CELLS, columns=["environment", "time"]).assign(sample=SAMPLES)


def tabs(*rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def cells(data):
    return list(zip(data.environments, data.times, strict=True))


def each_gene(form, counts):
    rows = enumerate(zip(GENES, counts, strict=True))
    return "".join(
        form.format(g=g, n=n, i=i, few=n // 30, half=n // 2) + "\n" for i, (g, n) in rows
    )


STAR = (
    "N_unmapped\t9\t9\t9\nN_multimapping\t8\t8\t8\nN_noFeature\t7\t9000\t70\nN_ambiguous\t6\t1\t2\n"
)
# The path, what comes before the genes, a gene's line, and what comes after them.
QUANTIFIERS = {
    "htseq": ("{}.counts", "", "{g}\t{n}", "__no_feature\t500\n__ambiguous\t20\n"),
    "htseq with names": ("{}_htseq.txt.gz", "", "{g}\tAbc{i}\t{n}", "__no_feature\t\t500\n"),
    "STAR, unstranded": ("{}/ReadsPerGene.out.tab", STAR, "{g}\t{n}\t{half}\t{half}", ""),
    "STAR, forward": ("{}ReadsPerGene.out.tab", STAR, "{g}\t999\t{n}\t{few}", ""),
    "STAR, reverse": ("star/{}_ReadsPerGene.out.tab", STAR, "{g}\t999\t{few}\t{n}", ""),
    "RSEM": (
        "{}.genes.results",
        "gene_id\ttranscript_id(s)\tlength\teffective_length\texpected_count\tTPM\tFPKM\n",
        "{g}\tT1,T2,T3,T4,T5,T6,T7,T8,T9\t1500.00\t1300.5\t{n}.00\t{few}.25\t3.11",
        "",
    ),
    "RSEM isoforms": (
        "{}.isoforms.results",
        "transcript_id\tgene_id\tlength\teffective_length\texpected_count\tTPM\tFPKM\tIsoPct\n",
        "{g}\tG\t1500\t1300.5\t{n}.00\t{few}.25\t3.11\t50.00",
        "",
    ),
    "Salmon": (
        "quants/{}_quant/quant.sf",
        "Name\tLength\tEffectiveLength\tTPM\tNumReads\n",
        "{g}\t1500\t1300.512\t{few}.250000\t{n}.000",
        "",
    ),
    "kallisto": (
        "{}/kallisto/abundance.tsv",
        "target_id\tlength\teff_length\test_counts\ttpm\n",
        "{g}\t1500\t1300.5\t{n}\t{few}.25",
        "",
    ),
    "featureCounts": (
        "{}.featureCounts.txt",
        "# Program:featureCounts\nGeneid\tChr\tStart\tEnd\tStrand\tLength\tAligned.out.bam\n",
        "{g}\t1;1;1;1\t10;20;30;40\t15;25;35;45\t+;+;+;+\t900\t{n}",
        "",
    ),
    "a plain pair": ("{}.csv", "gene,count\n", "{g},{n}", ""),
}


@pytest.fixture
def quantify(tmp_path):
    def quantify(tool, samples=SAMPLES):
        path, before, line, after = QUANTIFIERS[tool]
        paths = [tmp_path / path.format(sample) for sample in samples]
        for path, counts in zip(paths, COUNTS.T, strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            text = (before + each_gene(line, counts) + after).encode()
            path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
        return paths

    return quantify


@pytest.mark.parametrize("tool", QUANTIFIERS)
def test_one_file_for_each_sample(quantify, tool):
    paths = quantify(tool)[::-1]
    by_path = SHEET.assign(sample=[str(path) for path in paths[::-1]])
    for design in ({}, {"samples": SHEET}, {"samples": by_path}, {"times": SHEET.time[::-1]}):
        data = bc.read(paths, **design)
        assert (list(data.samples), list(data.genes), cells(data)) == (SAMPLES, GENES, CELLS)
        np.testing.assert_array_equal(data.counts, COUNTS)
    assert list(bc.read(paths, ignore="ko_0h").samples) == SAMPLES[1:]


def test_another_measure_of_those_files_can_be_chosen(quantify):
    data = bc.read(quantify("Salmon"), value_column="TPM", transform="none")
    np.testing.assert_array_equal(data.values, COUNTS // 30 + 0.25)
    folders = SHEET.assign(sample=[str(path.parent) for path in quantify("STAR, unstranded")])
    assert cells(bc.read(quantify("STAR, unstranded"), folders)) == CELLS
    assert bc.read(quantify("htseq with names")).names[3] == "Abc3"


def test_files_of_samples_need_each_other_and_no_others(quantify, write):
    paths = quantify("htseq")
    with pytest.raises(bc.InputError, match="holds one sample"):
        bc.read(paths[0])
    with pytest.raises(bc.InputError, match=r"sheet\.csv: it is not laid out like"):
        bc.read([*paths, write(SHEET.to_csv(index=False), "sheet.csv")])
    paths[0].write_text(each_gene("{g}\t{n}", COUNTS[:, 0]).split("\n", 1)[1])
    data = bc.read(paths)
    assert np.isnan(data.select(GENES[0]).counts[0, 0])
    assert "Not every table has every gene" in data.warnings[0]


ACCESSIONS = [f"GSM90{i}" for i in range(6)]
TITLES = [f"liver {environment} {time} h" for environment, time in CELLS]
TIMES, GENOTYPES = [f"time: {t} h" for _, t in CELLS], [f"genotype: {e}" for e, _ in CELLS]
ANIMALS = [f"animal {letter}" for letter in "ABCDEF"]


def series_matrix(titles, *characteristics, values=COUNTS):
    lines = [["!Sample_title", *titles], ["!Sample_geo_accession", *ACCESSIONS]]
    lines += [["!Sample_characteristics_ch1", *row] for row in characteristics]
    quoted = [[label, *(f'"{cell}"' for cell in row)] for label, *row in lines]
    body = [[gene, *row] for gene, row in zip(GENES, values, strict=False)]
    table = [["!series_matrix_table_begin"], ["ID_REF", *ACCESSIONS], *body]
    return tabs(["!Series_title", '"A series"'], [], *quoted, *table, ["!series_matrix_table_end"])


SERIES = {
    "groups in the titles only": (TITLES, ["tissue: liver"] * 6, TIMES),
    "times in the titles only": ([f"ZT{t}" for _, t in CELLS], GENOTYPES, ["age: 8 weeks"] * 6),
    "shifted": (ANIMALS, TIMES, GENOTYPES[:3] + ["sex: male"] * 3, [""] * 3 + GENOTYPES[3:]),
    "zt": (ANIMALS, GENOTYPES, [f"zt: {t}" for _, t in CELLS], ["age: 8 weeks"] * 6),
    "in one line": (ANIMALS, [f"{g}; {t}" for g, t in zip(GENOTYPES, TIMES, strict=True)]),
}


@pytest.mark.parametrize("form", SERIES)
def test_geo_series(read, form):
    data = read(series_matrix(*SERIES[form]))
    assert cells(data) == CELLS
    np.testing.assert_array_equal(data.values, COUNTS)
    assert cells(read(series_matrix(*SERIES[form]), ignore=ACCESSIONS[0])) == CELLS[1:]


def test_geo_samples_go_by_accession_or_title(read):
    text = series_matrix(TITLES)
    assert list(read(text).samples) == TITLES
    for names in (ACCESSIONS, TITLES):
        assert list(read(text, SHEET.assign(sample=names).to_csv()).samples) == names
    assert cells(read(series_matrix(ANIMALS, GENOTYPES), times=SHEET.time)) == CELLS


@pytest.mark.parametrize("form", SERIES)
def test_a_series_without_a_table_is_a_sample_sheet(write, quantify, form):
    series = write(series_matrix(*SERIES[form], values=[]), "series_matrix.txt")
    with pytest.raises(bc.InputError, match=r"RNA-seq.*this file to --samples"):
        bc.read(series)
    files = quantify("htseq", [f"{accession}_run{i}" for i, accession in enumerate(ACCESSIONS)])
    for source in (files, pd.DataFrame(COUNTS, GENES, ACCESSIONS)):
        data = bc.read(source, series)
        assert cells(data) == CELLS
        np.testing.assert_array_equal(data.counts, COUNTS)


def gct(names, *about_samples, genes=5):
    body = [[g, 1.5 + i, f"Abc{i}", *COUNTS[i]] for i, g in enumerate(GENES)]
    about = [[label, "na", "na", *row] for label, *row in about_samples]
    return tabs(["#1.3"], [genes, 6, 2, len(about)], ["id", "kb", "symbol", *names], *about, *body)


@pytest.mark.parametrize(
    "text",
    [
        gct(SAMPLES),
        gct(SAMPLES, ["purity", *np.linspace(0.5, 1, 6)], ["cells", *range(10**6, 10**6 + 6)]),
        gct("ABCDEF", ["yield", *range(6)], ["time", *SHEET.time], ["strain", *SHEET.environment]),
        gct([f"{t}h_{i}" for i, (_, t) in enumerate(CELLS, 1)], ["strain", *SHEET.environment]),
        tabs(
            ["#1.2"],
            [5, 6],
            ["Name", "Description", *SAMPLES],
            *([g, f"Abc{i}", *COUNTS[i]] for i, g in enumerate(GENES)),
        ),
    ],
)
def test_gct_is_read_by_its_dimensions(read, text):
    data = read(text)
    assert (cells(data), list(data.genes), data.names[1]) == (CELLS, GENES, "Abc1")
    np.testing.assert_array_equal(data.values, COUNTS)


def test_a_gct_that_was_cut_short_is_refused(read):
    with pytest.raises(bc.InputError, match="promises 7 genes and 6 samples, but there are 5"):
        read(gct(SAMPLES, genes=7))


def test_cdt_names_genes_by_the_column_after_gid(read):
    rows = [[f"GENE{i}X", f"IMAGE:{i}", f"desc {i}", 1, 5, i] for i in range(3)]
    assert (
        read(tabs(["GID", "CLONE_NO", "NAME", "GWEIGHT", "0h", "4h"], *rows)).genes[0] == "IMAGE:0"
    )


def test_maxquant(read):
    lfq = COUNTS * 10**5
    lfq[1, 2] = 0
    table = pd.DataFrame({"Protein IDs": ["P1;P9", "P2", "P3", "REV__P4", "P5"]})
    table = table.assign(
        **{"Majority protein IDs": "P", "Gene names": ["Per1", "", "C", "", "Krt1"]}
    )
    measures = {"Peptides {}": COUNTS // 99, "Intensity {}": lfq * 3, "LFQ intensity {}": lfq}
    for form, values in measures.items():
        table[form.format("").strip()] = 1
        table[[form.format(sample) for sample in SAMPLES]] = values
    table = table.assign(**{"Potential contaminant": ["", "", "", "", "+"], "Best MS/MS": "1;2"})
    text = table.assign(id=range(5)).to_csv(sep="\t", index=False)
    expected = np.log2(np.where(lfq, lfq, np.nan))[:3]
    full_names = SHEET.assign(sample="LFQ intensity " + SHEET["sample"])
    for sheet in (None, SHEET.to_csv(), full_names.to_csv()):
        data = read(text, sheet, transform="auto")
        assert (cells(data), list(data.labels)) == (CELLS, ["Per1", "P2", "C"])
        np.testing.assert_array_equal(data.values, expected)
    assert read(text, value_column="Intensity").values[0, 0] == 3 * lfq[0, 0]
    assert cells(read(text, ignore="ko_0h")) == CELLS[1:]


def test_counts_are_chosen_among_several_measures(read):
    header = ["gene_id", *(f"{s}_{measure}" for measure in ("FPKM", "count") for s in SAMPLES)]
    text = tabs(header, *([g, *row / 7, *row] for g, row in zip(GENES, COUNTS, strict=True)))
    assert cells(read(text)) == CELLS
    np.testing.assert_array_equal(read(text).values, COUNTS)
    np.testing.assert_allclose(read(text, value_column="fpkm").values, COUNTS / 7)


def test_the_channels_of_tandem_mass_tags_are_no_times(read):
    header = ["Protein IDs", *(f"Reporter intensity corrected {i}" for i in range(6))]
    text = tabs(header, *([f"P{i}", *row] for i, row in enumerate(COUNTS)))
    with pytest.raises(bc.InputError, match="--times"):
        read(text)
    np.testing.assert_array_equal(read(text, times=range(6)).values, COUNTS)


CT = 20 + COUNTS[:2] / 100


def wells(row):
    for i, gene in enumerate(["Per2", "Actb"]):
        for j, sample in enumerate(SAMPLES):
            yield from (row(f"A{j}", sample, gene, f"{CT[i, j] + d:.2f}") for d in (-0.1, 0.1))


QPCR = {
    "QuantStudio": "* Block Type = 96-Well Block (0.2mL)\n* Chemistry = SYBR_GREEN\n\n[Results]\n"
    + tabs(
        ["Well", "Omit", "Sample Name", "Target Name", "Task", "CT", "Ct Mean", "Ct Threshold"],
        *wells(lambda w, s, g, ct: [w, "false", s, g, "UNKNOWN", ct, 25.1, 0.2]),
        ["H1", "true", "ko_0h", "Per2", "UNKNOWN", 38.2, 25.1, 0.2],
        ["H2", "false", "ko_0h", "Per2", "UNKNOWN", "Undetermined", 25.1, 0.2],
        ["H3", "false", "water", "Per2", "NTC", "Undetermined", "", 0.2],
        [],
        ["Analysis Type", "Singleplex"],
    ),
    "CFX": tabs(
        [
            "",
            "Well",
            "Fluor",
            "Target",
            "Content",
            "Sample",
            "Biological Set Name",
            "Cq",
            "Cq Mean",
        ],
        *wells(lambda w, s, g, ct: ["", w, "SYBR", g, "Unkn-01", s, "", ct, 25.1]),
        ["", "H1", "SYBR", "Per2", "Std-01", "1:10", "", 12.5, 12.5],
        ["", "H2", "SYBR", "Per2", "NTC", "", "", "NaN", 0],
    ).replace("\t", ","),
    "tidy": tabs(
        ["gene", "strain", "time", "Ct"],
        *([g, *CELLS[j], CT[i, j]] for i, g in enumerate(["Per2", "Actb"]) for j in range(6)),
    ),
}


@pytest.mark.parametrize("form", QPCR)
def test_qpcr_exports(read, form):
    data = read(QPCR[form], transform="auto")
    assert (cells(data), list(data.genes), data.transform) == (CELLS, ["Per2", "Actb"], "ct")
    np.testing.assert_allclose(data.values, -CT)


def test_ct_beside_values_is_circadian_time(read):
    assert list(read("gene,sample,CT,value\nA,a,2,5.5\nA,b,6,7.5\n").times) == [2, 6]


HOURS = [0, 12, 24, 36.5]
WELLS = ["A1", "A2", "D1", "H12"]
LIGHT = COUNTS[:4, :4]
CLOCK = ["0:00:00", "12:00:00", "24:00:00", "36:30:00"]
SETTINGS = [["Software Version", "3.11"], [], ["Date", "3/1/2024"], ["Time", "9:14:22 AM"], []]


def by_time(header, *columns, values=LIGHT):
    return [[*header, *WELLS], *zip(*columns, *values, strict=True)]


GEN5 = by_time(["Time", "T° Lum"], CLOCK, [37.0] * 4)
SECONDS = [int(3600 * hour) for hour in HOURS]
PLATES = {
    "plain": by_time(["Time (h)"], HOURS),
    "with a thermometer": by_time(["Cycle", "Time", "Temp"], range(4), HOURS, [37, 36.9] * 2),
    "hours and minutes": by_time(["Time"], [clock[:-3] for clock in CLOCK]),
    "dates": by_time(["Time"], pd.Timestamp("2024-03-01 09:00") + pd.to_timedelta(HOURS, "h")),
    "many settings": [*[["Mode", "Lum", "Gain", 135, "Manual"]] * 80, [], *GEN5],
    "Gen5": [*SETTINGS, ["Lum"], [], *GEN5, ["0:00:00", *[""] * 5], [], ["Results"], ["A", 1, 2]],
    "SoftMax": by_time(
        ["Time", "Temperature(°C)"], [*CLOCK[:2], "1.00:00:00", "1.12:30:00"], [37] * 4
    ),
    "Tecan": [
        *SETTINGS,
        *by_time(["Cycle Nr.", "Time [s]", "Temp. [°C]"], range(1, 5), SECONDS, [37.1] * 4),
        [],
        ["End Time:", "3/3/2024 9:14:22 PM"],
    ],
    "Tecan, wells in rows": [
        *SETTINGS,
        ["Cycle Nr.", 1, 2, 3, 4],
        ["Time [s]", *SECONDS],
        ["Temp. [°C]", *[37.1] * 4],
        *([well, *row] for well, row in zip(WELLS, LIGHT, strict=True)),
        [],
        ["End Time:", "3/3/2024 9:14:22 PM"],
    ],
    "BMG": [
        ["Well", "Content", *["Raw Data (lens)"] * 4],
        ["", "Time", "0 h", "12 h", "24 h", "36 h 30 min"],
        *([well, "Sample X1", *row] for well, row in zip(WELLS, LIGHT, strict=True)),
    ],
}


@pytest.mark.parametrize("form", PLATES)
@pytest.mark.parametrize("kind", ["text", "workbook"])
def test_plate_readers(write, tmp_path, form, kind):
    path = write(tabs(*PLATES[form]).encode("cp1252"), "plate.txt")
    if kind == "workbook":
        spans = {text: datetime.timedelta(hours=h) for text, h in zip(CLOCK, HOURS, strict=True)}
        book, path = openpyxl.Workbook(), tmp_path / "plate.xlsx"
        for row in PLATES[form]:
            book.active.append([spans.get(cell, cell) for cell in row])
        book.save(path)
    data = bc.read(path, transform="none", time_unit="h")
    assert (list(data.genes), list(data.times), data.warnings) == (WELLS, HOURS, ())
    np.testing.assert_array_equal(data.values, LIGHT)


def test_an_instrument_s_small_values_are_linear(read):
    rows = by_time(["Time", "T° 600", "Remarks"], CLOCK, [37] * 4, ["ok"] * 4, values=LIGHT / 1000)
    np.testing.assert_allclose(read(tabs(*rows), transform="auto").values, np.log2(LIGHT / 1000))


def test_one_of_several_reads_of_a_plate_is_chosen(read):
    second = by_time(["Time", "T° 600"], CLOCK, [37.0] * 4, values=LIGHT + 1)
    text = tabs(["Lum"], *GEN5, [], ["600"], *second)
    with pytest.raises(bc.InputError, match=r"2 reads.*--layer"):
        read(text)
    np.testing.assert_array_equal(read(text, layer="1").values, LIGHT)
    np.testing.assert_array_equal(read(text, layer="2").values, LIGHT + 1)


@pytest.mark.parametrize(
    ("times", "message"),
    [(["20:00:00", "23:00:00", "2:00:00", "5:00:00"], "start again"), ([0, 1, "two", 3], "'two'")],
)
def test_a_plate_with_doubtful_times_is_refused(read, times, message):
    with pytest.raises(bc.InputError, match=message):
        read(tabs(*by_time(["Time"], times)))


def test_numbered_wells_are_told_from_numbered_genes(read):
    assert list(read("TimesH,1,2\n0,5,6\n0.5,7,8\n1,9,9\n").times) == [0, 0.5, 1]
    assert list(read("Time,0,4\n1,5,6\n2,7,8\n3,9,9\n").times) == [0, 4]
    assert list(read("Time,D1,D3,D7\nA,5,6,7\nB,7,8,9\n").times) == [1, 3, 7]
    both = "Hours,1,2\n1,5,6\n2,7,8\n3,9,9\n"
    with pytest.raises(bc.InputError, match="both count from 1"):
        read(both)
    assert list(read(both, time_column="Hours").times) == [1, 2, 3]
    assert list(read(both, gene_column="Hours").times) == [1, 2]


def test_the_row_names_of_pandas(read):
    assert list(read("Unnamed: 0,0,4\nA,1,2\nB,3,4\n").genes) == ["A", "B"]


def test_text_that_is_named_as_a_workbook(write):
    assert list(bc.read(write("gene\t0\t4\nA\t1\t2\n", "counts.xls")).times) == [0, 4]


def test_a_far_cell_counts_only_if_it_holds_something(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    for row in (["gene", "0h", "4h"], ["A", 1, 2]):
        book.active.append(row)
    book.active["XFD1048576"].number_format = "0.00"
    book.save(path)
    assert bc.read(path).values.tolist() == [[1, 2]]
    book.active["XFD1048576"] = 1
    book.save(path)
    with pytest.raises(bc.InputError, match="as far as XFD1048576"):
        bc.read(path)
