from dataclasses import dataclass

import numpy as np
import pytest

import bayescycle as bc


@pytest.mark.parametrize(
    ("kind", "text", "family"),
    [
        (bc.Curve, "legendre:3", bc.Legendre(3)),
        (bc.Curve, "legendre:2,log", bc.Legendre(2, "log")),
        (bc.Curve, "per-time", bc.PerTime()),
        (bc.Curve, "kernel:auto,log", bc.KernelCurve(scale="log")),
        (bc.Curve, "stages:emax,7.5,(fourier:2)", bc.Stages(bc.Emax(), 7.5, bc.Fourier(2))),
        (bc.Covariance, "kernel", bc.KernelCovariance()),
        (bc.Covariance, "ar1:time", bc.AR1("time")),
        (bc.Covariance, "per-environment:(arma:2,1)", bc.PerEnvironment(bc.ARMA(2, 1))),
        (bc.Covariance, "separable:sad1,spherical", bc.Separable(bc.SAD1(), bc.Spherical())),
        (bc.Covariance, "nonseparable:(0.0,1.0,4.0)", bc.Nonseparable([0, 1, 4])),
        (bc.Covariance, "nonseparable:((0.0,1.0),(2.0,3.0))", bc.Nonseparable([[0, 1], [2, 3]])),
    ],
)
def test_text_names_a_family_and_comes_back(kind, text, family):
    assert kind.parse(text) == family
    assert str(family) == text


def test_case_spaces_and_hyphens_do_not_matter():
    assert bc.Curve.parse(" B-Spline: 6, 2 ") == bc.BSpline(6, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ar1", "not a curve family.*legendre"),
        ("legendre:x", "order='x'.*whole number"),
        ("legendre:3,sqrt", "one of linear, log, rank"),
        ("legendre:3,log,1", "legendre:ORDER,SCALE"),
        ("stages", "stages:FIRST,UNTIL,THEN"),
        ("parametric:print", "a Python function"),
        ("fourier:1,-24", "positive"),
    ],
)
def test_bad_text_gets_the_cause_and_the_remedy(text, message):
    with pytest.raises(bc.InputError, match=message):
        bc.Curve.parse(text)


def test_a_new_class_is_known_by_name():
    @dataclass(frozen=True)
    class SquareRoot(bc.Curve):
        def basis(self, xp, times, observed, shape):
            return np.column_stack([np.ones_like(times), np.sqrt(times / observed[-1])])

    assert bc.Curve.parse("square-root") == SquareRoot()


def test_an_unhashable_field_is_named_when_the_family_is_fitted():
    @dataclass(frozen=True)
    class Weighted(bc.Spherical):
        weights: object = ()

    data = bc.TimeCourse.from_arrays(np.random.default_rng(0).normal(size=(40, 6)), range(6))
    with pytest.raises(bc.InputError, match=r"Weighted got weights=\[1, 2\], which is not hash"):
        bc.EnvironmentMixture(clusters=2, covariance=Weighted([1, 2])).fit(data)
    assert len({Weighted((1, 2)), Weighted((1, 2)), Weighted((2, 1))}) == 2
