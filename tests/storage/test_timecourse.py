import numpy as np

import bayescycle as bc
from bayescycle.storage import netcdf
from bayescycle.storage.record import Record
from bayescycle.storage.timecourse import join_time_course, split_time_course

COUNTS = np.random.default_rng(0).poisson([0.5, 40, 9000], (60, 3)).astype(float)
COUNTS[0] = [np.nan, 2.25, 0]


def test_the_sheet_and_the_counts_are_saved(tmp_path):
    (tmp_path / "sheet.csv").write_text("sample,hour,is,µg/ml\na,0,007,\nb,1,NA,1.50\nc,2,x,2\n")
    table = bc.TimeCourse.from_arrays(COUNTS, range(3)).to_frame().set_axis(list("abc"), axis=1)
    data = bc.read(table, tmp_path / "sheet.csv", transform="counts")
    netcdf.write(Record("box", {}, data, {}, {}), tmp_path / "fit.nc")
    loaded = netcdf.read(tmp_path / "fit.nc").data
    np.testing.assert_array_equal(loaded.counts, COUNTS)
    assert [(header, list(texts)) for header, texts in loaded.sheet.items()] == [
        ("sample", ["a", "b", "c"]),
        ("hour", ["0", "1", "2"]),
        ("is", ["007", "NA", "x"]),
        ("µg/ml", ["", "1.50", "2"]),
    ]
    assert loaded.sheet_roles == {"sample": ("sample",), "time": ("hour",)}


def test_counts_that_a_file_lacks_are_recovered():
    parts = split_time_course(bc.TimeCourse.from_arrays(COUNTS, range(3), transform="counts"))
    del parts["counts"], parts["sheet_roles"]
    counts = join_time_course(parts).counts
    np.testing.assert_array_equal(counts[1:], COUNTS[1:])
    np.testing.assert_allclose(counts[0], COUNTS[0])
