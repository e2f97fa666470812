"""Every column of the sample sheet stays with its sample, whatever the source."""

import anndata
import numpy as np
import pandas as pd
import pytest

import bayescycle as bc

TABLE = "gene,d,c,b,a\ng1,1,2,3,4\ng2,8,5,7,6\n"
SHEET = """id,minute,strain,diet,donor,batch,RIN,note
a,0,wt,fat,m1,007,8.5,
b,30,wt,fat,m1,008,NA,none
c,0,ko,fat,m2,007,9,redone
d,30,ko,fat,m2,008,7,
"""


def texts(data):
    return {header: list(column) for header, column in data.sheet.items()}


def test_the_sheet_follows_the_samples_and_says_what_each_column_gave(read):
    data = read(TABLE, SHEET, environment_columns=["strain", "diet"])
    assert list(data.samples) == ["c", "d", "a", "b"]
    assert list(data.sheet) == SHEET.split("\n")[0].split(",")
    assert texts(data)["batch"] == ["007", "008", "007", "008"]
    assert texts(data)["RIN"] == ["9", "7", "8.5", "NA"]
    assert data.sheet_roles == {
        "sample": ("id",),
        "time": ("minute",),
        "environment": ("strain", "diet"),
        "replicate": ("donor",),
    }
    assert list(data.design) == ["sample", "time", "environment", "replicate", *data.sheet]
    np.testing.assert_array_equal(data.design["RIN"], [9, 7, 8.5, np.nan])
    assert list(data.design["note"]) == ["redone", "", "", "none"]
    part = data.environment("wt_fat").select("g2")
    assert texts(part)["RIN"] == ["8.5", "NA"]
    assert part.sheet_roles == data.sheet_roles


def test_the_design_serves_as_a_sheet_after_units_were_converted(read, write):
    data = read(TABLE, "sample,Time,unit\na,0,min\nb,30,min\nc,1,h\nd,2,h\n")
    assert list(data.design) == ["sample", "time", "environment", "replicate"]
    assert list(bc.read(write(TABLE), data.design).times) == [0, 30, 60, 120]


def test_unused_and_repeated_headers_hide_nothing(read):
    sheet = "sample,time,hours,x,x\na,9,0,1,5\nb,9,1,2,6\nc,9,2,3,7\nd,9,3,4,8\n"
    design = read(TABLE, sheet, time_column="hours").design
    assert design.iloc[1].to_dict() == {
        **{"sample": "b", "time": 1, "environment": "all", "replicate": "1"},
        **{"time (sheet)": 9, "hours": 1, "x": 2, "x (column 5)": 6},
    }


def test_decimal_commas_and_several_runs_of_a_sample(read):
    sheet = "sample;time;rin;lane\na;0;7,5;L2\na;0;7,5;L1\nb;1;8;L1\nc;2;;L1\nd;3;9,25;L2\n"
    data = read(TABLE, sheet)
    np.testing.assert_array_equal(data.design["rin"], [7.5, 8, np.nan, 9.25])
    assert texts(data)["lane"] == ["L1; L2", "L1", "L1", "L2"]


def test_a_corrected_environment_is_corrected_in_its_column(read):
    sheet = "sample,time,strain\na,0,WT\nb,1,WT\nc,2,wt\nd,3,WT\n"
    assert texts(read(TABLE, sheet, environment_columns="strain"))["strain"] == ["WT"] * 4


def test_a_long_table_keeps_only_the_columns_that_describe_samples(read):
    rows = [f"{g},s{t},{t},b{t % 2},{g}_type,{t + 0.5}\n" for g in "xy" for t in (2, 0, 1)]
    data = read("gene,sample,time,batch,biotype,value\n" + "".join(rows))
    assert texts(data) == {
        "sample": ["s0", "s1", "s2"],
        "time": ["0", "1", "2"],
        "batch": ["b0", "b1", "b0"],
    }
    assert data.sheet_roles == {"time": ("time",), "sample": ("sample",)}


def test_a_column_that_stacks_series_is_kept(read):
    data = read("gene,strain,0,5\nx,wt,1,2\ny,wt,2,4\nx,ko,3,5\ny,ko,4,7\n")
    assert texts(data) == {"strain": ["ko", "ko", "wt", "wt"]}
    assert data.sheet_roles == {"environment": ("strain",)}


@pytest.mark.parametrize("options", [{}, {"times": [6, 0]}])
def test_geo_characteristics_are_kept(write, options):
    lines = ["!Sample_title\t6h\t0h", "!Sample_characteristics_ch1\tbatch: B\tbatch: A"]
    lines += ["!series_matrix_table_begin", "ID_REF\tGSM1\tGSM2", "x\t1.5\t2.5", "y\t2.5\t0.5"]
    data = bc.read(write("\n".join(lines) + "\n", "series.txt"), **options)
    assert texts(data)["batch"] == ["A", "B"]


def test_obs_is_kept_and_joined_tables_pool_their_columns():
    def annotated(**obs):
        frame = pd.DataFrame(obs, index=["6h", "0h"])
        return anndata.AnnData(np.array([[1.5, 2], [3, 0.5]]), frame)

    data = bc.read({"a": annotated(hour=[6, 0], rin=[7.5, 9]), "b": annotated(lane=["x", "y"])})
    assert texts(data)["rin"] == ["9", "7.5", "", ""]
    assert texts(data)["lane"] == ["", "", "y", "x"]


def test_columns_of_arrays_are_sorted_with_the_samples():
    columns = {"batch": ["x", "y", None], "rin": np.array([7.5, np.nan, 9])}
    data = bc.TimeCourse.from_arrays(np.eye(3), [2, 1, 0], columns=columns)
    assert texts(data) == {"batch": ["", "y", "x"], "rin": ["9.0", "", "7.5"]}
    with pytest.raises(bc.InputError, match="2 entries in the column 'batch'"):
        bc.TimeCourse.from_arrays(np.eye(3), [2, 1, 0], columns={"batch": [1, 2]})


def test_counts_stay_as_read():
    counts = np.random.default_rng(0).poisson([50, 100, 400], (60, 3))
    data = bc.TimeCourse.from_frame(pd.DataFrame(counts, columns=["2h", "1h", "0h"]).rename(str))
    np.testing.assert_array_equal(data.counts, counts[:, ::-1])
    part = data.take(np.array([5, 2])).take_samples(data.times > 0)
    np.testing.assert_array_equal(part.counts, counts[[5, 2]][:, [1, 0]])
    assert bc.TimeCourse.from_arrays(counts, [2, 1, 0], transform="log2").counts is None


def test_columns_to_allow_for_are_not_environments(read):
    table = "gene,a,b,c,d\ng,1,2,3,4\n"
    sheet = "sample,zt,age,sex,cohort\na,0,31,f,x\nb,4,52,f,y\nc,0,47,m,y\nd,4,60,m,x\n"
    data = read(table, sheet, adjust=["Sex", "age"])
    assert data.environment_names == ("all",)
    assert data.sheet_roles["adjust"] == ("sex", "age")
    data = read(table, sheet, adjust="none", time_column="zt")
    assert (data.environment_names, data.sheet_roles["adjust"]) == (("f", "m"), ())
