import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayescycle as bc
from bayescycle.data.readers.sample_names import UnclearTimes, parse_names

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)


@pytest.fixture
def read_header(read):
    def read_header(header, **options):
        values = ",".join(map(str, range(header.count("|") + 1)))
        names = ",".join(f'"{name}"' for name in header.split("|"))
        return read(f"gene,{names}\nA,{values}\n", **options)

    return read_header


@pytest.mark.parametrize(
    ("header", "times", "unit"),
    [
        ("1|2|3", [1, 2, 3], None),
        ("0h|0.5H|12 hr", [0, 0.5, 12], "h"),
        ("0|15min|1hour|6hours", [0, 15, 60, 360], "min"),
        ("-2h|0h|1d", [-2, 0, 24], "h"),
        ("0,5 h|1,5 h|2p5h", [0.5, 1.5, 2.5], "h"),
        ("30m|1h30|1h 45min", [30, 90, 105], "min"),
        ("CT18|ct19|CT 20", [18, 19, 20], "h"),
        ("day1_ZT4|day1_ZT16|day2_ZT4", [28, 40, 52], "h"),
        ("t0|t=5|Time 10", [0, 5, 10], None),
        ("ZT4_day1|ZT16_day1|ZT4_day2", [28, 40, 52], "h"),
        ("0000|0030|0060|0090", [0, 30, 60, 90], None),
        ("ZT4_Day_1|ZT16_Day_1|ZT4_Day_2", [28, 40, 52], "h"),
        ("00h|05h|10h", [0, 5, 10], "h"),
        ("X18|X19|X20", [18, 19, 20], None),
        ("Day 1|day2|D7", [1, 2, 7], "d"),
        ("0|0.1|0.2|0.5|1", [0, 0.1, 0.2, 0.5, 1], None),
        ("S1_0h|S2_2h|GSM31_4hpi", [0, 2, 4], "h"),
        ("0'|10'|20′", [0, 10, 20], "min"),
        ("1D|2D|7D", [1, 2, 7], "d"),
        ("１h|２h", [1, 2], "h"),
    ],
)
def test_times(read_header, header, times, unit):
    data = read_header(header)
    assert (list(data.times), data.time_unit, data.environment_names) == (times, unit, ("all",))


@pytest.mark.parametrize(
    "header",
    [
        "0|0|4|4",
        "0|0.1|4|4.1",
        "X0|X0.1|X4|X4.1",
        "0h|0h.1|4h|4h.1",
        "0...2|0...3|4...4|4...5",
        "ZT0_rep1|ZT0_rep2|ZT4_rep1|ZT4_rep2",
        "ZT0_1|ZT0_2|ZT4_1|ZT4_2",
        "ZT0a|ZT0b|ZT4a|ZT4b",
        "ZT0.1|ZT0.2|ZT4.1|ZT4.2",
        "0_1|0_2|4_1|4_2",
        "0h A|0h B|4h A|4h B",
        "0h (1)|0h (2)|4h (1)|4h (2)",
        "R1_0h|R2_0h|R1_4h|R2_4h",
        "Rep A T0|Rep B T0|Rep A T4|Rep B T4",
        "ZT0_1|ZT0_2|ZT4_3|ZT4_4",
        "T0R1|T0R2|T4R1|T4R2",
        "CT0_1_A|CT0_2_B|CT4_3_C|CT4_4_D",
        "CT0_AD_1|CT0_AE_2|CT4_AB_1|CT4_BB_2",
        "ZT0_m17|ZT0_m23|ZT4_m8|ZT4_m31",
    ],
)
def test_replicates(read_header, header):
    data = read_header(header)
    assert (list(data.times), data.environment_names) == ([0, 0, 4, 4], ("all",))
    assert list(data.values[0]) == [0, 1, 2, 3]
    assert list(data.replicates[:2]) == list(data.replicates[2:])


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("KO_0_r1|KO_30_r1|WT_0_r1|WT_30_r1", "KO", "WT"),
        ("KO_0_1|KO_30_1|WT_0_1|WT_30_1", "KO", "WT"),
        ("alpha0|alpha30|cdc15_0|cdc15_30", "alpha", "cdc15"),
        ("MCF7_0h|MCF7_30h|T47D_0h|T47D_30h", "MCF7", "T47D"),
        ("YPD_25C_0|YPD_25C_30|YPD_37C_0|YPD_37C_30", "YPD_25C", "YPD_37C"),
        ("0min mock|30min mock|0min virus|30min virus", "mock", "virus"),
        ("10mM_0h|10mM_30h|50mM_0h|50mM_30h", "10mM", "50mM"),
        ("a/KO-0.bam|a/KO-30.bam|a/WT-0.bam|a/WT-30.bam", "KO", "WT"),
        (
            "KO/0/Aligned.out.bam|KO/30/Aligned.out.bam|WT/0/Aligned.out.bam|WT/30/Aligned.out.bam",
            "KO",
            "WT",
        ),
        ("0h_knockout.bam|30h_knockout.bam|0h_wt.bam|30h_wt.bam", "knockout", "wt"),
        ("day0_KO_ZT0|day1_KO_ZT6|day0_WT_ZT0|day1_WT_ZT6", "KO", "WT"),
        ("ko7_0h|ko9_30h|wt3_0h|wt5_30h", "ko", "wt"),
        ("Oct4_0h|Oct4_30h|Sox2_0h|Sox2_30h", "Oct4", "Sox2"),
        ("S1_0h|S1_30h|S2_0h|S2_30h", "S1", "S2"),
        ("2D_0h|2D_30h|3D_0h|3D_30h", "2D", "3D"),
        ("ZT0_F|ZT30_F|ZT0_M|ZT30_M", "F", "M"),
        ("0_h2o2|30_h2o2|0_mock|30_mock", "h2o2", "mock"),
        ("H99_0|H99_30|KN99_0|KN99_30", "H99", "KN99"),
    ],
)
def test_environments(read_header, header, first, second):
    data = read_header(header)
    assert list(data.environments) == [first, first, second, second]
    assert list(data.times) == [0, 30, 0, 30]


@pytest.mark.parametrize(
    "header",
    [
        "a|b|c",
        "T1|T2|T3",
        "T0|T1|T2",
        "Sample1|Sample5|Sample9",
        "WT_1|WT_2|KO_1|KO_2",
        "CW19|CW20|CW21",
        "GSM101|GSM205",
        "AB1043|AB2211|AB3000",
        "cdc15_1|cdc15_2|cdc28_1|cdc28_2",
        "cdc15|cdc28|alpha",
        "cdc15|cdc28|cdc6",
        "E10.5|E12.5|P3|P9",
        "0h|2h|control",
        "25_10|25_30|37_10|37_30",
        "0h|0_5h|1h",
        "08:00|12:00|00:00",
        "2024-01-05|2024-01-06",
        "0.5|1,500",
        "1.1|1.2|2.1|2.2",
        "6mo_ZT0|6mo_ZT4|18mo_ZT0|18mo_ZT4",
        "0-2h|2-4h|4-6h",
        "X.2h|X0h|X2h",
        "X.2|X0|X4",
        "T-30|T0|T30",
        "WT_.2h|WT_0h|WT_2h",
        "WT_m2h|WT_0h|WT_2h",
        "WT_minus2h|WT_minus1h|WT_0h|WT_1h|WT_2h",
        "WT_0h|WT_0_5h|WT_1h|WT_1_5h",
        "WT_0_0h|WT_0_5h|WT_1_0h|WT_1_5h",
        "WT_T0|WT_T0_5|WT_T2|WT_T2_5",
        "0h|05h|1h|2h",
        "0800|1200|0000",
        "WT-2h|WT_0h|WT_4h",
        "0_day1|12_day1|0_day2|12_day2",
        "ZT0_1stday|ZT12_1stday|ZT0_2ndday|ZT12_2ndday",
        "CG2|CG33|CG44|CG1001|CG1010",
        "mouse_10|mouse_20|mouse_30",
        "101|205|333|418",
        "WT_0800h|WT_1200h|WT_1600h",
        "1000|1400|1800",
        "8 am|2 pm|10 am|4 pm",
        "1-Mar|3-Mar|8-Mar",
        "20240301|20240303|20240308",
        "45352|45354|45359",
        "D1_ZT0|D1_ZT12|D2_ZT0|D2_ZT12",
        "4h_day1|16h_day1|4h_day2|16h_day2",
        "|".join(f"ENSG{37 * i:011}" for i in range(8)),
    ],
)
def test_doubtful_names_are_asked_about_and_times_settle_them(read_header, header):
    with pytest.raises(bc.InputError, match=r"table.csv: cannot tell the time of .*--times"):
        read_header(header)
    times = list(range(header.count("|") + 1))
    assert list(read_header(header, times=times).times) == times


@pytest.mark.parametrize(
    "form",
    [
        "{e}_D{t}_{r}",
        "{e}{n}",
        "{e}-T{t}-rep{r}",
        "S{n}_{e}_{t}{a}",
        "x/{e}_t{t}_r{r}/Aligned.out.bam",
    ],
)
def test_groups_stay_apart_when_times_are_given(read_header, form):
    cells = [(e, t, r) for e in ("ko", "wt") for t in (0, 1, 3) for r in (1, 2)]
    names = [form.format(e=e, t=t, r=r, a=" ab"[r], n=10 + n) for n, (e, t, r) in enumerate(cells)]
    times = [24 * t for _, t, _ in cells]
    data = read_header("|".join(names), times=times)
    assert list(data.environments) == [e for e, _, _ in cells]
    assert list(data.values[0]) == list(range(12))
    pooled = read_header("|".join(names), times=times, environment_columns="none")
    assert pooled.environment_names == ("all",)


@pytest.mark.parametrize(
    "header",
    [
        "a|b|c|d",
        "T1_1|T1_2|T2_1|T2_2",
        "T1_A|T1_B|T2_A|T2_B",
        "mouse1_T1|mouse2_T1|mouse1_T2|mouse2_T2",
    ],
)
def test_replicates_stay_replicates_when_times_are_given(read_header, header):
    assert read_header(header, times=[0, 0, 4, 4]).environment_names == ("all",)


@pytest.mark.parametrize("header", ["800|1600|0|400", "8h00|16h00|0h00"])
def test_a_clock_that_passes_midnight_is_asked_about(read_header, header):
    with pytest.raises(bc.InputError, match=r"passes midnight.*--times"):
        read_header(header)


def test_groups_that_take_turns_are_asked_about(read_header):
    with pytest.raises(bc.InputError, match="differ in 'wt', 'ko'"):
        read_header("wt_T1|wt_T3|ko_T2|ko_T4", times=[0, 4, 2, 6])
    data = read_header("light_T1|light_T3|dark_T2|dark_T4", times=[0, 24, 12, 36])
    assert data.environment_names == ("all",)


def test_numbered_groups_are_asked_about(read_header):
    header, times = "P1_a|P2_a|P1_b|P2_b", [0, 0, 4, 4]
    with pytest.raises(bc.InputError, match=r"differ in 'P1', 'P2'.*--environment-columns"):
        read_header(header, times=times)
    assert read_header(header, times=times, environments=[*"xyxy"]).environment_names == ("x", "y")


def test_a_number_without_a_unit_among_others_is_asked_about(read_header):
    with pytest.raises(bc.InputError, match=r"'30'.*--time-unit"):
        read_header("0|30|2h")
    assert list(read_header("0|30|2h", time_unit="minutes").times) == [0, 30, 120]


@seeded
@given(
    environments=st.sets(st.sampled_from(["WT", "cdc15", "Δfoo", "heat shock", "37C"]), min_size=1),
    times=st.sets(st.sampled_from([0, 0.5, 2, 7.25, 18, 120]), min_size=2).map(lambda t: t | {0}),
    replicates=st.integers(1, 3),
    time_form=st.sampled_from(["{:g}", "{:g}h", "{:g} min", "ZT{:g}", "t{:g}"]),
    replicate_form=st.sampled_from(["r{}", "rep{}", "Rep {}"]),
    parts=st.permutations(range(3)),
    separator=st.sampled_from("_ "),
    random=st.randoms(),
)
def test_any_spelling_of_a_design_reads_back(
    environments, times, replicates, time_form, replicate_form, parts, separator, random
):
    truth = [
        (e, t, str(r + 1)) for e in sorted(environments) for t in times for r in range(replicates)
    ]
    random.shuffle(truth)
    spelled = [(e, time_form.format(t), replicate_form.format(r)) for e, t, r in truth]
    samples = parse_names([separator.join(words[i] for i in parts) for words in spelled])
    assert [(s.environment, s.time, s.replicate) for s in samples] == truth


PIECES = [
    *"0129._- ,:/()=hmdtrxeP'²٣ſKİ",
    "min",
    "rep",
    "ZT",
    "day",
    "1e999",
    "nan",
    "9" * 400,
    ".bam",
]


@seeded
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=7).map("".join) | st.text(), max_size=5))
def test_any_names_give_finite_times_or_a_question_in_any_order(names):
    def outcome(names):
        try:
            return parse_names(names)
        except UnclearTimes:
            return None

    samples, backwards = outcome(names), outcome(names[::-1])
    assert samples == (backwards and backwards[::-1])
    assert all(math.isfinite(sample.time) for sample in samples or ())
