"""The structured noise, its gradient and its conditionals, against dense algebra."""

import numpy as np
import pytest
from scipy import integrate, stats

import bayescycle as bc
from bayescycle.periods.bayes.pointwise import Conditionals
from bayescycle.periods.estimation import likelihood
from bayescycle.periods.estimation.gradient import log_likelihood_and_gradient
from bayescycle.periods.estimation.mode import starting_point
from bayescycle.periods.estimation.prior_density import log_prior_and_gradient
from bayescycle.periods.estimation.shared_noise import SharedNoise, loadings
from bayescycle.studies.cultures import hela_markers, simulate_culture

UNEVEN = np.r_[0:44:2, 47, 51.5, 54]
AWKWARD = {"times": np.r_[0:20:2, 23, 27.5, 30], "replicates": 2, "missing": 0.2}


def setting(model=None, genes=7, **design):
    """A problem, a point away from any optimum, and the residuals there."""
    culture = simulate_culture(hela_markers()[:genes], correlation=0.4, shared=0.4, **design)
    (problem,) = (model or bc.RandomPeriods())._problems(culture.data)
    start = starting_point(problem)
    point = {name: np.asarray(1.02 * value + 0.003) for name, value in start.point.items()}
    point |= {n: np.array(x) for n, x in {"correlation": 0.6, "wobble": 0.3}.items() if n in point}
    means = problem.means(problem.curves(point, start.pivot))
    return (
        problem,
        point,
        start.pivot,
        (problem.observations.filled - means) * problem.observations.seen,
    )


def implied_covariance(observations, point):
    units = np.eye(observations.values.size)[observations.seen.ravel()].reshape(
        -1, *observations.values.shape
    )
    root = likelihood.residuals_of(observations.lags, units, point)[:, observations.seen]
    return root.T @ root


def test_complete_data_have_a_separable_covariance():
    problem, point, _, residuals = setting(times=UNEVEN)
    del point["wobble"]
    loading = loadings(point)
    scale = point["noise"] / np.sqrt(1 + loading**2)
    genes = (np.eye(7) + np.outer(loading, loading)) * np.outer(scale, scale)
    times = 0.6 ** (np.abs(UNEVEN - UNEVEN[:, None]) / 2)
    dense = stats.multivariate_normal(cov=np.kron(genes, times)).logpdf(residuals.ravel())
    ours = likelihood.log_likelihood(np, problem.observations.lags, residuals, point)
    assert ours == pytest.approx(dense, abs=1e-9)


def test_gaps_drop_out_of_a_genes_covariance():
    problem, point, _, residuals = setting(genes=1, times=UNEVEN, missing=0.25)
    times = UNEVEN[problem.observations.seen[0]]
    covariance = point["noise"] ** 2 * 0.6 ** (np.abs(times - times[:, None]) / 2)
    dense = stats.multivariate_normal(cov=covariance).logpdf(residuals[problem.observations.seen])
    assert len(times) < len(UNEVEN)
    assert likelihood.log_likelihood(
        np, problem.observations.lags, residuals, point
    ) == pytest.approx(dense)


def test_replicates_keep_their_variance_and_share_a_part_of_it():
    problem, point, _, _ = setting(genes=1, **AWKWARD)
    times = problem.observations.times[problem.observations.seen[0]]
    correlation = implied_covariance(problem.observations, point) / point["noise"] ** 2
    twins = (times == times[:, None]) & ~np.eye(len(times), dtype=bool)
    np.testing.assert_allclose(np.diag(correlation), 1)
    np.testing.assert_allclose(correlation[twins], point["replicate_correlation"])


def test_the_wobble_adds_noise_along_evenly_spread_waves():
    waves = np.exp(2j * np.pi * np.arange(8) / 8)
    point = {"noise": np.full(8, 0.5), "cosine": waves.real, "sine": waves.imag}
    point |= {"wobble": np.array(0.7), "factor": np.array(0.0), "loading": np.ones(8)}
    factors = SharedNoise.of(np, point)
    root, additive = factors.colour(1, np.eye(8)), factors.additive(8)
    expected = np.eye(8) + (0.7 / 0.5) ** 2 * np.outer(waves, waves.conj()).real
    np.testing.assert_allclose(root @ root.T, expected, atol=1e-12)
    np.testing.assert_allclose(np.eye(8) + additive @ additive.T, expected, atol=1e-12)


@pytest.mark.parametrize("design", [{}, AWKWARD, {"times": range(0, 36, 3)}])
def test_the_density_and_its_conditionals_are_those_of_the_simulated_noise(design):
    problem, point, _, residuals = setting(**design)
    observations, covariance = problem.observations, implied_covariance(problem.observations, point)
    values, precision = residuals[observations.seen], np.linalg.inv(covariance)
    ours = likelihood.log_likelihood(np, observations.lags, residuals, point)
    assert ours == pytest.approx(stats.multivariate_normal(cov=covariance).logpdf(values))

    variances = 1 / np.diag(precision)
    dense = stats.norm.logpdf(variances * (precision @ values), scale=np.sqrt(variances))
    stacked = {name: value[None] for name, value in point.items()}
    np.testing.assert_allclose(
        Conditionals(observations).log_density(residuals[None], stacked)[0], dense
    )


@pytest.mark.parametrize("design", [{}, AWKWARD])
@pytest.mark.parametrize("expanded", [False, True])
def test_student_conditionals_agree_with_integrating_the_joint_density(
    design, expanded, monkeypatch
):
    if not expanded:
        monkeypatch.setattr("bayescycle.periods.bayes.pointwise._SMALL_MOVE", 0.0)
    problem, point, _, residuals = setting(bc.RandomPeriods(noise="student-t"), 18, **design)
    observations, point["nu"] = problem.observations, np.array(4.0)
    cells = np.argwhere(observations.seen)
    residuals[*cells[40]] += 2  # an outlier, of about ten standard deviations
    stacked = {name: value[None] for name, value in point.items()}
    ours = Conditionals(observations).log_density(residuals[None], stacked)[0]
    here, shifts = (
        likelihood.log_likelihood(np, observations.lags, residuals, point),
        np.linspace(-6, 6, 801),
    )
    for index in (0, 39, 40, 41, 100, len(cells) - 1):
        moved = np.repeat(residuals[None], len(shifts), axis=0)
        moved[:, *cells[index]] += shifts
        joint = likelihood.log_likelihood(np, observations.lags, moved, point)
        exact = -np.log(integrate.simpson(np.exp(joint - here), x=shifts))
        assert ours[index] == pytest.approx(exact, abs=0.03 if expanded else 0.003)


@pytest.mark.parametrize(
    ("model", "design"),
    [
        (bc.RandomPeriods(), AWKWARD),
        (bc.RandomPeriods(), {"times": range(0, 36, 3)}),
        (bc.RandomPeriods("per_gene", noise="student-t"), AWKWARD),
        (bc.RandomPeriods.paper(), AWKWARD),
        (bc.RandomPeriods(harmonics=2), {"times": range(70)}),
        (bc.RandomPeriods("per_gene", rhythm="steady", harmonics=2), AWKWARD),
    ],
    ids=["default", "too short for a factor", "per gene, Student", "paper", "long", "steady"],
)
def test_the_gradient_agrees_with_finite_differences(model, design):
    problem, point, pivot, _ = setting(model, **design)

    def evaluate(point):
        waves = problem.waves(point, pivot)
        value, gradient = log_likelihood_and_gradient(problem, point, waves)
        prior, by_prior = log_prior_and_gradient(problem, point, waves, list(point))
        return value + prior, {name: gradient.get(name, 0) + by_prior[name] for name in point}

    gradient = evaluate(point)[1]
    rng = np.random.default_rng(0)
    for name, value in point.items():
        step = 1e-6 * rng.normal(size=value.shape)
        up, down = (evaluate(point | {name: np.asarray(value + s)})[0] for s in (step, -step))
        slope = gradient[name] * (2 * value if name == "sigma" else 1)
        assert (up - down) / 2 == pytest.approx(np.sum(slope * step), rel=1e-4), name


@pytest.mark.parametrize("design", [{}, AWKWARD, {"missing": 0.2}])
def test_the_density_of_a_whole_time_is_that_of_dense_algebra(design):
    problem, point, _, residuals = setting(**design)
    observations = problem.observations
    covariance, values = implied_covariance(observations, point), residuals[observations.seen]
    times, expected = observations.time_index[np.nonzero(observations.seen)[1]], []
    joint = stats.multivariate_normal(cov=covariance).logpdf(values)
    for rest in (times != time for time in np.unique(times)[:12]):
        expected.append(
            joint - stats.multivariate_normal(cov=covariance[rest][:, rest]).logpdf(values[rest])
        )
    stacked = {name: value[None] for name, value in point.items()}
    ours = Conditionals(observations).log_density_of_times(residuals[None], stacked)[0]
    np.testing.assert_allclose(ours[:12], expected)
