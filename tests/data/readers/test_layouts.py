"""Sample sheets, long tables, joined tables and objects all describe one small experiment."""

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray as xr

import bayescycle as bc

DESIGN = [(e, t, r) for e in ("ko", "wt") for t in (0, 30) for r in ("1", "2")]
VALUES = np.arange(24).reshape(3, 8) + 0.5
GENES = ["007", "NA", "b"]
NAMES = list("hgfedcba")
WIDE = pd.DataFrame(VALUES, pd.Index(GENES, name="gene"), NAMES)
SHEET = pd.DataFrame(DESIGN, columns=["environment", "time", "replicate"]).assign(sample=NAMES)
LONG = WIDE.reset_index().melt("gene", var_name="sample").merge(SHEET)
TIMED = WIDE.set_axis([0, 0, 30, 30] * 2, axis=1)


def csv(frame):
    return frame.to_csv(index=frame.index.name is not None)


@pytest.fixture
def check(design):
    def check(data):
        assert design(data) == DESIGN
        np.testing.assert_array_equal(data.select(GENES).values, VALUES)

    return check


SHEETS = {
    "plain": SHEET,
    "shuffled": SHEET.sample(frac=1, random_state=0).iloc[:, ::-1],
    "own names": SHEET.set_axis(["Strain", "Time (min)", "Rep", "Library"], axis=1),
    "unknown sample column": SHEET.rename(columns={"sample": "tube"}),
    "units in cells": SHEET.assign(time=["0", "0h", "30min", "0.5 h"] * 2),
    "group with the time": SHEET.rename(columns={"environment": "genotype"}).assign(
        group=[f"{e}{t}" for e, t, _ in DESIGN], batch=list("xyyx") * 2
    ),
    "names typed loosely": SHEET.assign(sample=[f" {name.upper()} " for name in NAMES]),
    "a column of units": SHEET.assign(time=[0, 0, 30, 0.5] * 2, unit=["min", "h"] * 4),
    "case slip": SHEET.assign(environment=["ko"] * 4 + ["wt", "wt", "WT", "wt"]),
    "a row for each lane": pd.concat([SHEET, SHEET]),
    "more samples": pd.concat([SHEET, pd.DataFrame({"sample": ["z"]})]),
}


@pytest.mark.parametrize("form", SHEETS)
def test_sample_sheets(read, check, form):
    check(read(csv(WIDE), csv(SHEETS[form])))
    check(bc.TimeCourse.from_frame(WIDE, SHEETS[form], "none"))


def test_the_unit_comes_from_the_name_of_the_column(read):
    assert read(csv(WIDE), csv(SHEET.rename(columns={"time": "minute"}))).time_unit == "min"


@pytest.mark.parametrize(
    ("times", "treatments", "environments"),
    [
        (range(8), "aaaabbbb", ("a", "b")),
        ([0, 1, 2, 3, 4, 5, 6, 6], "aaaaaaab", ("a", "b")),
        (range(8), "abbbbbbb", ("all",)),
    ],
)
def test_treatments_on_their_own_times(read, times, treatments, environments):
    sheet = pd.DataFrame({"sample": NAMES, "time": times, "treatment": list(treatments)})
    assert read(csv(WIDE), csv(sheet)).environment_names == environments


def test_samples_in_rows_with_a_sheet(read, check):
    check(read(WIDE.T.to_csv(), csv(SHEET)))


def test_several_columns_make_the_environment(read):
    sheet = SHEET.rename(columns={"environment": "Medium", "replicate": "Temp"})
    assert read(csv(WIDE), csv(sheet)).environment_names == ("ko_1", "ko_2", "wt_1", "wt_2")
    chosen = read(csv(WIDE), csv(sheet), environment_columns=["temp"])
    assert chosen.environment_names == ("1", "2")


def test_a_column_that_may_be_an_environment_is_asked_about(read, check):
    sheet = csv(SHEET.rename(columns={"environment": "flask"}))
    with pytest.raises(bc.InputError, match=r"'flask'.*--environment-columns"):
        read(csv(WIDE), sheet)
    check(read(csv(WIDE), sheet, environment_columns="flask"))


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        (SHEET.replace({"a": "A1"}), r"'a' are not in .*sheet.csv.* has 'A1'"),
        (SHEET.drop(columns="environment").assign(group=[*"aabbccdd"]), "differ in 'group'"),
        (SHEET.drop(columns="time"), "--time-column"),
        (
            SHEET.rename(columns={"time": "day"}).assign(hour=[1, 2] * 4),
            "'day', 'hour'.*--time-column",
        ),
        (SHEET.assign(time=[0, 0, None, 1] * 2), "row 4 has no time"),
        (SHEET.assign(time=["early", "late"] * 4), "'early', 'late'"),
        (SHEET.assign(replicate=1), "'a', 'b' are all replicate '1' of 'wt'"),
        (pd.concat([SHEET, SHEET[:1].assign(time=5)]), "rows 2 and 10 disagree about 'h'"),
    ],
)
def test_bad_sheets_are_refused_with_the_cause(read, sheet, message):
    with pytest.raises(bc.InputError, match=message):
        read(csv(WIDE), csv(sheet))


def test_groups_that_a_sheet_omits_are_asked_about(read):
    names = [f"{e}_{t}_{r}" for e, t, r in DESIGN]
    table, sheet = csv(WIDE.set_axis(names, axis=1)), SHEET.assign(sample=names)
    with pytest.raises(bc.InputError, match=r"differ in 'ko', 'wt'.*'none'"):
        read(table, csv(sheet[["sample", "time"]]))
    assert len(read(table, csv(sheet[["sample", "time"]]), environment_columns="none").times) == 8
    codes = ["A1", "A2", "A3", "A4", "B1", "B2", "B3", "B4"]
    coded = sheet[["time"]].assign(sample=codes)
    assert read(csv(WIDE.set_axis(codes, axis=1)), csv(coded)).environment_names == ("all",)
    as_batches = sheet[["sample", "time"]].assign(batch=[*"aaaabbbb"])
    assert read(table, csv(as_batches)).environment_names == ("all",)


@pytest.mark.parametrize(
    ("name", "days", "hours", "first"),
    [
        ("date", ["2024-02-29", "2024-03-01"], [0, 6, 12, 18], 0),
        ("Collection date", ["2023-12-31", "2024-01-01"], ["0:00", "06:00", "12:00", "18:00"], 0),
        ("day", [1, 2], ["ZT0", "ZT6", "ZT12", "ZT18"], 24),
    ],
)
def test_days_beside_times_of_day(read, name, days, hours, first):
    sheet = csv(pd.DataFrame({"sample": NAMES, name: np.repeat(days, 4), "time": hours * 2}))
    with pytest.raises(bc.InputError, match="--time-column"):
        read(csv(WIDE), sheet)
    data = read(csv(WIDE), sheet, time_column=f"{name},time")
    assert (list(data.times - first), data.time_unit) == (list(range(0, 48, 6)), "h")
    np.testing.assert_array_equal(data.values, VALUES)


def test_dates_that_only_record_the_replicates_are_let_be(read, check):
    dates = ["2024-03-01", "2024-04-01"] * 4
    data = read(csv(WIDE), csv(SHEET.assign(date=dates, time=SHEET.time / 2)))
    assert data.environment_names == ("ko", "wt")
    sheet = csv(SHEET.drop(columns="replicate").assign(date=dates, time=SHEET.time / 2))
    with pytest.raises(bc.InputError, match="give 'date' to --adjust"):
        read(csv(WIDE), sheet)
    assert read(csv(WIDE), sheet, adjust="date").sheet_roles["adjust"] == ("date",)


def test_environments_as_columns_of_0_and_1(read, check):
    sheet = pd.DataFrame({"Time": SHEET.time, "Replicate": np.repeat([1, 2, 3, 4], 2)})
    sheet = sheet.join(pd.get_dummies(SHEET.environment, dtype=int)).set_axis(NAMES)
    assert read(csv(WIDE), sheet.to_csv()).environment_names == ("ko", "wt")
    assert list(read(csv(WIDE), sheet.to_csv()).replicates) == list("12") * 4


@pytest.mark.parametrize("corner", ["sample", "", "Unnamed: 0"])
def test_samples_in_rows_named_by_their_design(read, design, corner):
    genes = ["ENSG00000000028", "ENSG00000000065", "5187"]
    turned = pd.DataFrame(VALUES.T, [f"{e}_{t}min_r{r}" for e, t, r in DESIGN], genes)
    data = read(turned.assign(**{"Library size": 9e6}).to_csv(index_label=corner))
    assert (design(data), list(data.genes)) == (DESIGN, genes)
    np.testing.assert_array_equal(data.values, VALUES)
    assert len(read(turned.to_csv(index_label=corner), ignore="ko_0min_r1").samples) == 7


@pytest.mark.parametrize(
    "name", ["Library size", "lib.size", "Mapped reads", "Unassigned_NoFeatures"]
)
def test_tallies_are_not_genes(read, name):
    assert list(read(f"gene,0,4\n{name},9000,8000\nrin,1,2\nB,3,4\n").genes) == ["rin", "B"]


def test_a_row_of_sums_is_no_gene_whatever_its_name(read):
    rows = "".join(f"g{i},{i},{2 * i},7\n" for i in range(5))
    assert len(read(f"gene,0,4,8\n{rows}Gesamt,10,20,35\n").genes) == 5
    assert len(read(f"gene,0,4,8\n{rows}Gesamt,10,20,36\n").genes) == 6
    assert len(read(f"gene,0,4,8\n{rows}Gesamt,10,20,36\n", ignore="Gesamt").genes) == 5


def test_a_row_of_batches_is_neither_a_gene_nor_an_environment(read):
    data = read("gene,0,0,4,4\nbatch,1,2,1,2\nA,5,6,7,8\n")
    assert (list(data.genes), data.environment_names) == (["A"], ("all",))
    assert list(data.sheet["batch"]) == list("1212")


def test_samples_are_left_out_by_the_sheet_or_by_name(read):
    for data in (read(csv(WIDE), csv(SHEET[1:])), read(csv(WIDE), csv(SHEET), ignore="h")):
        assert list(data.samples) == NAMES[1:]
    assert "'h'" in read(csv(WIDE), csv(SHEET[1:])).notes[0]
    with pytest.raises(bc.InputError, match="'hh'"):
        read(csv(WIDE), csv(SHEET), ignore="hh")


def test_a_sample_is_left_out_by_the_name_that_was_made_for_it(read):
    assert read("gene,0,0,1\nA,1,2,3\n", ignore="0_1").values.tolist() == [[2, 3]]
    data = read(csv(LONG.drop(columns="sample")), ignore="ko_0_1")
    np.testing.assert_array_equal(data.values, VALUES[:, 1:])


LONG_FORMS = {
    "units row": pd.concat([pd.DataFrame({"time": ["min"], "value": ["log2"]}), LONG]),
    "tidy": LONG.drop(columns="sample"),
    "shuffled": LONG.sample(frac=1, random_state=0).iloc[:, ::-1],
    "own names": LONG.set_axis(["symbol", "sample", "lfq", "strain", "hours", "rep"], axis=1),
    "TPM": LONG.rename(columns={"value": "TPM", "time": "ZT"}),
    "replicates unnamed": LONG.drop(columns=["sample", "replicate"]),
    "design in the names": LONG.assign(
        sample=LONG.environment + "_" + LONG.time.astype(str) + "_r" + LONG.replicate
    )[["gene", "sample", "value"]],
    "a row for each series": LONG.pivot(
        index=["gene", "environment", "replicate"], columns="time", values="value"
    ).reset_index(),
    "samples in rows": SHEET.join(WIDE.T, on="sample"),
}


@pytest.mark.parametrize("form", LONG_FORMS)
def test_tables_with_the_design_in_columns(read, check, form):
    check(read(csv(LONG_FORMS[form])))
    check(bc.read(LONG_FORMS[form], transform="none"))


def test_a_long_table_with_a_sheet_and_an_absent_row(read):
    data = read(csv(LONG[["gene", "sample", "value"]][:-1]), csv(SHEET))
    np.testing.assert_array_equal(data.values.ravel(), [*VALUES.ravel()[:-1], np.nan])


def test_genes_that_share_a_name_stay_apart_in_a_long_table(read):
    data = read(csv(LONG.replace({"b": "NA"}).drop(columns="sample")))
    assert list(data.genes) == ["007", "NA", "NA"]
    np.testing.assert_array_equal(data.values, VALUES)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.concat([LONG, LONG[:1]]), "row 26 gives '007' a second value"),
        (LONG.rename(columns={"value": "tpm"}).assign(counts=1), "--value-column"),
        (
            LONG.drop(columns="sample").rename(columns={"environment": "flask"}),
            r"'flask'.*--environment-columns",
        ),
    ],
)
def test_ambiguous_long_tables(read, table, message):
    with pytest.raises(bc.InputError, match=message):
        read(csv(table))


@pytest.mark.parametrize(
    "header",
    [
        ",ko,,,,wt,,,\ngene,0,0,30,30,0,0,30,30\n",
        "strain,ko,ko,ko,ko,wt,wt,wt,wt\ngene,0,0,30,30,0,0,30,30\n",
        "gene,a,b,c,d,e,f,g,h\nTime,0,0,30,30,0,0,30,30\nstrain,ko,ko,ko,ko,wt,wt,wt,wt\n",
        "environment,ko,ko,ko,ko,wt,wt,wt,wt\ntime,0,0,30,30,0,0,30,30\ngene,,,,,,,,\n",
    ],
)
def test_headers_of_several_rows(read, check, header):
    check(read(header + WIDE.to_csv(header=False)))


def test_files_join_as_replicates_and_environments(write, check):
    columns = {"ko_a": [0, 2], "ko_b": [1, 3], "wt_b": [5, 7], "wt_a": [4, 6]}
    paths = [write(csv(TIMED.iloc[::-1, c]), f"{name}.csv") for name, c in columns.items()]
    write(csv(TIMED.iloc[:, [0, 2]]), "ko_a.csv")
    check(bc.read(paths, environments=["ko", "ko", "wt", "wt"], transform="none"))
    with pytest.raises(bc.InputError, match="--join"):
        bc.read(paths)
    assert list(bc.read(paths, join="replicates").replicates) == list("1234") * 2
    assert bc.read(paths, join="environments").environment_names == tuple(sorted(columns))


def test_tables_join_by_name_or_through_one_sheet(check):
    check(bc.read({"wt": TIMED.iloc[:, 4:], "ko": TIMED.iloc[:, :4]}, transform="none"))
    check(bc.read([WIDE.iloc[:, :3], WIDE.iloc[:, 3:]], SHEET, transform="none"))
    data = bc.read({"ko": TIMED.iloc[:2, :4], "wt": TIMED.iloc[1:, 4:]}, transform="none")
    assert list(data.environment("wt").status) == ["no values", "ok", "ok"]


def test_workbooks(tmp_path, check):
    path = tmp_path / "book.XLSX"
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame({"about": ["A study", "of ours"]}).to_excel(book, sheet_name="notes")
        TIMED.iloc[:, :4].to_excel(book, sheet_name="ko", startrow=2, startcol=1)
        TIMED.iloc[:, 4:].to_excel(book, sheet_name="wt")
    with pytest.raises(bc.InputError, match=r"data: 'ko', 'wt'\. .*--sheets"):
        bc.read(path)
    check(bc.read(path, sheets=["wt", "ko"], transform="none"))
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        SHEET.to_excel(book, sheet_name="samples", index=False)
        WIDE.to_excel(book, sheet_name="values")
    check(bc.read(path, path, transform="none"))
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(bc.InputError, match="damaged"):
        bc.read(path)


def test_spreadsheet_errors_and_numeric_identifiers_in_a_workbook(tmp_path):
    frame = pd.DataFrame({"id": [1017, 20], "0h": [1.5, "#DIV/0!"], "1h": ["NA", "2.5"], "2h": 3})
    frame.to_excel(tmp_path / "book.xlsx", index=False)
    data = bc.read(tmp_path / "book.xlsx", transform="none")
    assert list(data.genes) == ["1017", "20"]
    np.testing.assert_array_equal(data.values, [[1.5, np.nan, 3], [np.nan, 2.5, 3]])


def test_frames_and_labelled_arrays(check):
    levels = pd.MultiIndex.from_frame(SHEET.drop(columns="sample"))
    check(bc.read(WIDE.set_axis(levels, axis=1), transform="none"))
    check(bc.read(WIDE.rename_axis(None), SHEET.set_index("sample"), transform="none"))
    coords = {"gene": GENES, "environment": ["ko", "wt"], "time": [0, 30], "replicate": [1, 2]}
    cube = xr.DataArray(VALUES.reshape(3, 2, 2, 2), coords)
    check(bc.read(cube.transpose("time", "gene", ...), transform="none"))
    flat = xr.DataArray(WIDE.rename_axis(columns="sample"))
    flat = flat.assign_coords({name: ("sample", SHEET[name].to_numpy()) for name in levels.names})
    check(bc.read(flat.to_dataset(name="counts"), transform="none"))


def test_a_frame_without_names_numbers_its_genes():
    data = bc.TimeCourse.from_frame(pd.DataFrame(VALUES[:, :3], columns=[0.0, 0.5, 1.0]))
    assert (list(data.genes), list(data.times)) == (["0", "1", "2"], [0, 0.5, 1])


@pytest.mark.parametrize("store", [np.asarray, scipy.sparse.csr_matrix, scipy.sparse.csc_matrix])
def test_backed_anndata(tmp_path, check, store):
    var = pd.DataFrame({"gene_symbols": pd.Categorical(["A", "B", None])}, GENES)
    anndata.AnnData(store(VALUES.T), SHEET.set_index("sample"), var).write_h5ad(tmp_path / "x.h5ad")
    backed = anndata.read_h5ad(tmp_path / "x.h5ad", backed="r")
    data = bc.read(backed, transform="none")
    backed.file.close()
    check(data)
    assert list(data.names) == ["A", "B", ""]


def test_the_groups_of_an_anndata_hold_when_times_are_given(design):
    obs = SHEET.set_index("sample")[["environment"]].rename(columns={"environment": "genotype"})
    data = bc.read(anndata.AnnData(WIDE.T, obs), times=SHEET.time, transform="none")
    assert design(data) == DESIGN


@pytest.mark.parametrize("how", ["storage", "link", "virtual"])
def test_an_h5ad_file_cannot_take_values_from_another(tmp_path, how):
    path, other, raw = (tmp_path / name for name in ("data.h5ad", "other.h5ad", "other.bin"))
    for each in (path, other):
        anndata.AnnData(WIDE.T, obs=SHEET.set_index("sample")).write_h5ad(each)
    VALUES.T.tofile(raw)
    with h5py.File(path, "r+") as file:
        shape, attributes = file["X"].shape, dict(file["X"].attrs)
        del file["X"]
        if how == "link":
            file["X"] = h5py.ExternalLink(other, "X")
        elif how == "storage":
            external = [(raw, 0, VALUES.nbytes)]
            file.create_dataset("X", shape, float, external=external).attrs.update(attributes)
        else:
            layout = h5py.VirtualLayout(shape, float)
            layout[:] = h5py.VirtualSource(other, "X", shape)
            file.create_virtual_dataset("X", layout).attrs.update(attributes)
    with pytest.raises(bc.InputError, match=r"'X' refers to data .* stored elsewhere"):
        bc.read(path, transform="none")


def test_anndata(tmp_path, check):
    data = anndata.AnnData(-WIDE.T, obs=SHEET.set_index("sample"))
    data.layers["kept"] = scipy.sparse.csr_matrix(VALUES.T)
    data.write_h5ad(tmp_path / "data.h5ad")
    for source in (data, tmp_path / "data.h5ad"):
        check(bc.read(source, layer="kept", transform="none"))
        np.testing.assert_array_equal(bc.read(source).values, -VALUES)
        with pytest.raises(bc.InputError, match="absent"):
            bc.read(source, layer="absent")
