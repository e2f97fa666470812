import json
import re
import zlib
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayescycle as bc
from bayescycle.storage import netcdf
from bayescycle.storage.names import BUILT_IN
from bayescycle.storage.record import Record


@dataclass(frozen=True)
class Box:
    content: Any
    derived: int = field(init=False, default=3)


class Colour(Enum):
    RED = "red"


class Pair(NamedTuple):
    low: float
    high: float


def ramp(t, slope):
    return slope * t


def save(content, path, data=None):
    data = data or bc.TimeCourse.from_arrays(np.eye(2), [0, 1])
    netcdf.write(Record("box", {}, data, {}, {"content": content}), path)


def load(path, families=()):
    return netcdf.read(path, families).details["content"]


def sealed_again(path, **attributes):
    with h5py.File(path, "r+") as file:
        file.attrs.update(attributes)
    with pytest.raises(bc.InputError, match="another program"):
        bc.load(path)
    changed = path.read_bytes()
    path.write_bytes(changed + b"bayescycle crc32" + zlib.crc32(changed).to_bytes(4))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.nc"


@pytest.fixture
def round_trip(path):
    def run(content):
        save(Box(content), path)
        return load(path, families=[Box, Colour, Pair, ramp]).content

    return run


@pytest.fixture
def data():
    values = np.random.default_rng(0).poisson(200, (300, 6)).astype(float)
    values[3, 2] = np.nan
    genes = ["007", "NA", "é", "é", *(f"g{i}" for i in range(296))]
    return bc.TimeCourse.from_arrays(values, range(6), genes=genes, transform="counts")


def test_plain_values_keep_their_types(round_trip):
    content = {"is": (1, 2.0, "x", None), (1, "a"): [True, np.inf], 3: Box(Pair(0.1, 1 / 3))}
    content |= {"colour": Colour.RED, "function": ramp, "set": frozenset({1})}
    assert repr(round_trip(content)) == repr(content)


@pytest.mark.parametrize("size", [0, 3, 400])
@pytest.mark.parametrize("item", [np.nan, np.float32(0.1), 2**60, True, "é", 1 + 2j])
def test_arrays_come_back_exactly(round_trip, size, item):
    array = np.full((size, 2), item)
    loaded = round_trip(array)
    np.testing.assert_array_equal(loaded, array)
    assert loaded.dtype == array.dtype or size == 0


@pytest.mark.parametrize("repeats", [0, 1, 200])
def test_tables_keep_types_labels_and_gaps(round_trip, repeats):
    table = pd.DataFrame(
        {
            "gene": ["007", "NA"],
            "note": ["", None],
            "mixed": pd.Series(["a", 1], dtype=object),
            "rank": pd.array([1, None], "Int64"),
            "cycling": [True, False],
            "kind": pd.Categorical(["b", None], ["b", "a"], ordered=True),
            5: [0.1, np.nan],
        }
    ).iloc[[0, 1] * repeats]
    for shown in (table, table.set_index(["gene", "cycling"]), table.reset_index(drop=True)):
        pd.testing.assert_frame_equal(round_trip(shown), shown)
    pd.testing.assert_series_equal(round_trip(table["rank"]), table["rank"])


def test_a_posterior_comes_back_and_opens_in_xarray(round_trip, path):
    draws = np.random.default_rng(0).normal(size=(2, 5, 2))
    coords = {"chain": [0, 1], "draw": range(5), "gene": ["a", "é"], "label": ("gene", [1, 2])}
    posterior = xr.Dataset({"phase": (("chain", "draw", "gene"), draws), "n": 2.0}, coords)
    stats = xr.Dataset({"diverging": (("chain", "draw"), draws[..., 0] > 0)}, attrs={"a": None})
    tree = xr.DataTree.from_dict({"posterior": posterior, "sample_stats": stats})
    tree.attrs["sampler"] = {"tune": 400}
    loaded, dataset, phase = round_trip([tree, posterior, posterior["phase"]])
    xr.testing.assert_identical(loaded, tree)
    xr.testing.assert_identical(dataset, posterior)
    xr.testing.assert_identical(phase, posterior["phase"])
    with xr.open_datatree(path, engine="h5netcdf") as opened:
        xr.testing.assert_equal(opened["posterior"].to_dataset(), posterior)
        xr.testing.assert_equal(opened["sample_stats"].to_dataset(), stats)


def test_a_time_course_comes_back(path, data):
    save(None, path, data)
    loaded = netcdf.read(path).data
    for name, value in vars(data).items():
        np.testing.assert_equal(getattr(loaded, name), value)


@pytest.mark.parametrize(
    ("model", "group", "name", "dimensions"),
    [
        (bc.RandomPeriods(), "environment_0", "curves", ("gene", "curve_parameter")),
        (bc.EnvironmentMixture(2, "stages:logistic,9,(legendre:1)"), "", "logits", ("cluster",)),
    ],
)
def test_a_result_names_no_module_and_opens_in_xarray(path, model, group, name, dimensions):
    data = bc.studies.simulate_culture().data
    model.fit(data).save(path)
    assert not re.search(rb"bayescycle[.:]\w", path.read_bytes())
    with xr.open_datatree(path, engine="h5netcdf") as opened:
        assert opened[f"estimates/{group}"][name].dims == dimensions
        np.testing.assert_array_equal(opened["data"]["values"], data.values)


def test_every_public_family_can_be_saved():
    public = {getattr(bc, name) for name in bc.__all__}
    families = {*bc.Curve.known().values(), *bc.Covariance.known().values()} & public
    assert families <= set(BUILT_IN.values())


def test_a_users_family_must_be_passed_in(path):
    save(Box(ramp), path)
    with pytest.raises(bc.InputError, match=r"families=\[ramp\]"):
        bc.load(path, families=[Box])


@pytest.mark.parametrize(
    ("content", "message"), [(object(), "dataclass"), ([lambda: 1, lambda: 2], "both named")]
)
def test_a_failed_save_leaves_the_earlier_file(path, content, message):
    save(Box(1), path)
    with pytest.raises(bc.InputError, match=message):
        save(Box(content), path)
    assert load(path, [Box]) == Box(1)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    "name", ["pathlib:Path", "bayescycle.data.timecourse:read", "bayescycle.data.timecourse:np"]
)
@pytest.mark.parametrize(
    ("version", "part", "kind"), [(1, "description", "record"), (2, "details", "built_in")]
)
def test_a_file_cannot_ask_for_other_code(path, name, version, part, kind):
    save(1, path)
    request = json.dumps({"is": kind, "name": name, "fields": {}})
    sealed_again(path, format_version=version, **{part: request})
    with pytest.raises(bc.InputError, match="cannot hold"):
        bc.load(path)


def test_a_newer_format_is_refused(path, data):
    save(None, path, data)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(bc.InputError, match=r"format 99.*Upgrade"):
        bc.load(path)


def test_damage_is_noticed(path, data):
    save(None, path, data)
    whole = path.read_bytes()
    value = data.values[7, 1].tobytes()
    altered = [whole.replace(value, bytes(8)), whole.replace(b"g123", b"g124")]
    for damaged in [b"", b"gene,0,1", whole[: len(whole) // 2], *altered]:
        path.write_bytes(damaged)
        with pytest.raises(bc.InputError, match="damaged"):
            bc.load(path)


def test_another_programs_netcdf_is_refused(path):
    h5py.File(path, "w").close()
    with pytest.raises(bc.InputError, match="not saved by bayescycle"):
        bc.load(path)


def external_storage(group, secret):
    group.create_dataset("values", (2, 2), float, external=[(secret.with_suffix(".bin"), 0, 32)])


def external_link(group, secret):
    group["values"] = h5py.ExternalLink(secret, "numbers")


def soft_link_through_an_external_one(group, secret):
    group.file["z"] = h5py.ExternalLink(secret, "/")
    group["values"] = h5py.SoftLink("/z/numbers")


def virtual_data_set(group, secret):
    layout = h5py.VirtualLayout((2, 2), float)
    layout[:] = h5py.VirtualSource(secret, "numbers", (2, 2))
    group.create_virtual_dataset("values", layout)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "refer", [external_storage, external_link, soft_link_through_an_external_one, virtual_data_set]
)
def test_a_file_cannot_take_values_from_another(path, refer, version):
    secret = path.with_name("secret.h5")
    with h5py.File(secret, "w") as file:
        file["numbers"] = np.full((2, 2), 7.0)
    np.full(4, 7.0).tofile(secret.with_suffix(".bin"))
    save(None, path)
    with h5py.File(path, "r+") as file:
        del file["data/values"]
        refer(file["data"], secret)
    with h5py.File(path) as file:
        assert (file["data/values"][...] == 7).all()
    sealed_again(path, format_version=version)
    with pytest.raises(bc.InputError, match=r"'data/values' refers to data .* stored elsewhere"):
        netcdf.read(path)
