"""Starting points for EM: many short runs at once, on a small weighted sample of the genes.

In coordinates where the noise is white, a run needs no covariance but one variance, so a whole
batch of runs advances with a few array operations. Single precision is ample for a start.
"""

from dataclasses import dataclass

import numpy as np

from bayescycle.mixture.estimation.em import from_means, initial_covariance_and_effects, m_step
from bayescycle.mixture.estimation.likelihood import EStep, Likelihood, normalise
from bayescycle.mixture.estimation.structure import Parameters

_SUBSAMPLE_GENES = 1000
_SUBSAMPLE_GENES_PER_CLUSTER = 100
_ITERATIONS = 8
_MOST_SWAPS = 8
_LEAST_GENES = 4.5
# A thorough search. For each heat, the share of the runs that take part, and their iterations.
_HEATS = ((1.0, 10), (0.4, 14), (0.125, 30))
_THOROUGH_RUNS, _THOROUGH_GENES, _THOROUGH_AXES = 48, 10_000, 24
# There are fewer runs if the first heat would hold more memberships than this.
_MOST_MEMBERSHIPS = 6_000_000


@dataclass(frozen=True, eq=False)
class ShortRuns:
    """A batch of short runs: memberships (runs, clusters, genes), centres and log-likelihoods."""

    memberships: np.ndarray
    centres: np.ndarray
    scores: np.ndarray

    def best(self, count: int = 1) -> "ShortRuns":
        """Return the best few runs, as a batch."""
        keep = np.argsort(-self.scores, kind="stable")[:count]
        return ShortRuns(self.memberships[keep], self.centres[keep], self.scores[keep])


class Subsample:
    """A sample of the genes in whitened coordinates, weighted to stand for all of them.

    Far genes are drawn more often, so that small and extreme clusters are not missed. This is
    importance sampling: a gene's weight is 1 / its probability of being drawn.

    Attributes
    ----------
    rows, weights : arrays, shape (genes,)
        The sampled genes' positions among the observations, and their weights.
    precisions : array, shape (genes,)
        1 / g, which scales each gene's distances.
    points : array, shape (genes, coordinates)
        Their `coordinates`, in the space where centres can differ.
    squares : array, shape (genes,)
        Their whole squared distances from the mean gene, in the same unit.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        covariance: np.ndarray,
        effects: np.ndarray,
        size: int,
        rng: np.random.Generator,
    ):
        self.likelihood, self.covariance, self.effects = likelihood, covariance, effects
        self.rng, structure = rng, likelihood.structure
        values, whitening = likelihood.adjusted(effects), likelihood.whitening(covariance)
        self.origin = np.ones(len(values)) @ values / len(values)
        squares = (whitening.quadratic_form(values) if len(effects) else whitening.of_genes).squares
        pull = whitening.precision @ self.origin
        from_mean = (squares - values @ (2 * pull) + self.origin @ pull).clip(0) + 1e-300
        inclusion = size * (1 + from_mean / from_mean.mean()) / (2 * len(values))
        inclusion = inclusion.clip(max=1) if len(values) > 2 * size else np.ones(len(values))
        self.rows = np.flatnonzero(rng.random(len(values)) < inclusion)
        self.values, self.unit = values[self.rows], np.sqrt(from_mean.mean())
        self.weights = (1 / inclusion[self.rows]).astype(np.float32)
        variances = likelihood.observations.variances
        self.precisions = np.ones(len(self.rows), np.float32)
        if variances is not None:
            self.precisions /= variances[self.rows]
        self.squares = (from_mean[self.rows] / self.unit**2).astype(np.float32)
        self.axes = whitening.whitener.T
        if not structure.mean.shape_size:
            # Centres can differ only within the span of the basis.
            self.axes = whitening.linear_axes
        self.points = self.coordinates(self.values)

    def coordinates(self, profiles: np.ndarray) -> np.ndarray:
        """Return the coordinates of profiles over the samples."""
        return ((profiles - self.origin) @ self.axes / self.unit).astype(np.float32)

    def keep_principal_axes(self, count: int) -> None:
        """Let the centres differ only along the axes on which the genes vary most."""
        if self.axes.shape[1] > count:
            axes = np.linalg.eigh(self.points.T * self.weights @ self.points)[1]
            self.axes = self.axes @ axes[:, -count:]
            self.points = self.coordinates(self.values)

    def seed_centres(self, runs: int, clusters: int) -> np.ndarray:
        """Return centres for independent runs, by greedy k-means++."""
        first = self._draw_genes(np.tile(self.weights, (runs, 1)), 1)
        return self.add_centres(self.points[first], clusters - 1, trials=4)

    def inherit_centres(self, near: Parameters, clusters: int) -> np.ndarray:
        """Return centres for a few runs from an earlier fit, with some added or dropped."""
        known = self.coordinates(
            self.likelihood.structure.means(np, near.coefficients, near.shapes)
        )
        if len(known) > clusters:
            return without(known, np.arange(len(known)))[:, :clusters]
        copies = 1 if len(known) == clusters else 4
        return self.add_centres(np.tile(known, (copies, 1, 1)), clusters - len(known), 4)

    def add_centres(self, centres: np.ndarray, more: int, trials: int) -> np.ndarray:
        """Add centres to each run, each the best of a few genes far from those that it has."""
        inside = np.einsum("gd,gd->g", self.points, self.points)
        nearest, runs = self._distances(centres, inside).min(axis=1), np.arange(len(centres))
        far = int(np.ceil(_LEAST_GENES))
        for _ in range(more):
            if self.likelihood.expects_strays and len(inside) > 2 * far:
                # Genes too few for a cluster draw a centre no more than the next farthest do.
                nearest = np.minimum(nearest, np.partition(nearest, -far, axis=1)[:, [-far]])
            candidates = self.points[self._draw_genes(nearest * self.weights, trials)]
            after = np.minimum(self._distances(candidates, inside), nearest[:, None])
            best = (after @ self.weights).argmin(axis=1)
            centres = np.concatenate([centres, candidates[runs, best][:, None]], axis=1)
            nearest = after[runs, best]
        return centres

    def run(self, centres: np.ndarray, iterations: int = _ITERATIONS) -> ShortRuns:
        """Run EM from centres of shape (runs, clusters, coordinates)."""
        tails, dimensions = self.likelihood.structure.tails, self.likelihood.structure.dimensions
        distances, total = self._distances(centres, self.squares), self.weights.sum()
        variance = distances.min(axis=1) @ self.weights / (total * dimensions)
        counts = np.full(centres.shape[:2], total / centres.shape[1], np.float32)
        moments = np.column_stack([np.ones_like(self.squares), self.squares, self.points])
        moments *= (self.weights * self.precisions)[:, None]
        dimensions_per_weight = dimensions * float(total / (self.weights * self.precisions).sum())
        for _ in range(iterations):
            variance = variance.clip(1e-7)
            distances = self._distances(centres, self.squares, 1 / variance[:, None, None])
            joint = tails.log_kernel(np, distances, dimensions).astype(np.float32, copy=False)
            joint += np.log(counts / total)[..., None]
            scores = normalise(joint) @ self.weights.astype(float)
            scores -= total * dimensions * np.log(variance) / 2
            counts = joint @ self.weights
            sums = tails.weigh(joint, distances, dimensions) @ moments
            centres = sums[..., 2:] / sums[..., :1]
            misfit = sums[..., 1] - (centres * sums[..., 2:]).sum(axis=-1)
            variance = misfit.sum(axis=1) / (sums[..., 0].sum(axis=1) * dimensions_per_weight)
        # A cluster given to a stray gene or two raises the likelihood, but is not what is sought.
        strays = (counts < min(_LEAST_GENES, total / counts.shape[1] / 4)).sum(axis=1)
        return ShortRuns(joint, centres, scores - strays * total * dimensions)

    def swap_centres(self, best: ShortRuns, runs: int) -> ShortRuns:
        """Move centres that are little needed to where genes are far from any, while that helps."""
        clusters = best.centres.shape[1]
        for _ in range(_MOST_SWAPS if clusters > 1 else 0):
            spare = self._least_needed(best)[np.arange(runs - 1) % min(clusters, 3)]
            moved = self.add_centres(without(best.centres[0], spare), 1, trials=4)
            rivals = self.run(np.concatenate([best.centres, moved]))
            best = rivals.best()
            # Less than one sampled gene's worth is no sign of another optimum.
            if best.scores[0] < rivals.scores[0] + 2 * self.weights.mean():
                break
        return best

    def parameters(self, best: ShortRuns) -> Parameters:
        """Return the best run as parameters of the full model."""
        weights = best.memberships[0].astype(float) * self.weights
        total_weights, weights = weights.sum(axis=1), weights * self.precisions
        means = weights @ self.values / weights.sum(axis=1)[:, None]
        proportions = (total_weights + 1) / (total_weights + 1).sum()
        return from_means(self.likelihood, means, proportions, self.covariance, self.effects)

    def _least_needed(self, best: ShortRuns) -> np.ndarray:
        """Order the centres by how much their genes would lose in moving to the next nearest."""
        distances = self._distances(best.centres, self.squares)[0]
        nearest, following = np.sort(distances, axis=0)[:2]
        losses = (following - nearest) * self.weights
        return np.bincount(distances.argmin(axis=0), losses, len(distances)).argsort()

    def _distances(
        self, centres: np.ndarray, squares: np.ndarray, scale: np.ndarray | float = 1.0
    ) -> np.ndarray:
        own = (centres**2).sum(axis=-1, keepdims=True)
        left = np.concatenate([-2 * centres, own, np.ones_like(own)], axis=-1) * scale
        right = np.vstack([self.points.T, np.ones_like(squares), squares]) * self.precisions
        distances = (left.reshape(-1, len(right)) @ right).reshape(*centres.shape[:2], -1)
        return np.maximum(distances, 0, out=distances)

    def _draw_genes(self, chances: np.ndarray, count: int) -> np.ndarray:
        """Draw `count` genes for each row of unnormalised chances."""
        cumulative = chances.cumsum(axis=1)
        levels = self.rng.random((len(chances), count)).astype(np.float32) * cumulative[:, -1:]
        return np.array([row.searchsorted(at) for row, at in zip(cumulative, levels, strict=True)])


def subsample_size(clusters: int) -> int:
    return max(_SUBSAMPLE_GENES, _SUBSAMPLE_GENES_PER_CLUSTER * clusters)


def without(centres: np.ndarray, dropped: np.ndarray) -> np.ndarray:
    """Return a batch of copies of `centres`, each lacking one of `dropped`."""
    return np.array([np.delete(centres, k, axis=0) for k in dropped])


def split_and_merge(e_step: EStep) -> Parameters | None:
    """Propose to split the most elongated cluster and merge the closest two, on all genes.

    Returns None if no cluster is more elongated than chance allows.
    """
    parameters, total_weights, means = e_step.parameters, e_step.total_weights, e_step.sample_means
    if parameters.clusters < 3:
        return None
    whitener = e_step.whitening.whitener / np.exp(parameters.covariance[0])
    top_variances, steps = np.ones(len(means)), np.zeros_like(means)
    for j, weights in enumerate(e_step.weights):
        near = e_step.probabilities[j] > 1e-2
        if np.count_nonzero(near) > 2 * _LEAST_GENES:
            residuals = e_step.residuals(j, near) - (means[j] - e_step.means[j])
            residuals *= np.sqrt(weights[near, None] / e_step.tail_weights[j].sum())
            size, along = _longest_axis(residuals @ whitener.T)
            top_variances[j] = max(size, 1)
            steps[j] = along @ residuals * np.sqrt(top_variances[j] - 1) / top_variances[j]
            steps[j] *= np.sqrt(e_step.tail_weights[j].sum() / total_weights[j])
    gains = e_step.counts * (top_variances - 1 - np.log(top_variances)) / 2
    if gains.max() < 2 * e_step.likelihood.structure.dimensions + 5:
        return None
    split, centres, shares = gains.argmax(), means @ whitener.T, parameters.proportions.copy()
    costs = ((centres[:, None] - centres) ** 2).sum(axis=-1) / (
        1 / total_weights[:, None] + 1 / total_weights
    )
    costs[np.tril_indices(len(costs))] = costs[split] = costs[:, split] = np.inf
    pair = list(np.unravel_index(costs.argmin(), costs.shape))
    means = means.copy()
    means[pair] = (
        np.average(means[pair], axis=0, weights=total_weights[pair]),
        means[split] + steps[split],
    )
    means[split] -= steps[split]
    shares[pair], shares[split] = (shares[pair].sum(), shares[split] / 2), shares[split] / 2
    return from_means(e_step.likelihood, means, shares, parameters.covariance, parameters.effects)


def _longest_axis(points: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the points' sum of squares along their first principal axis, and their scores."""
    if len(points) < points.shape[1]:
        sizes, scores = np.linalg.eigh(points @ points.T)
        return sizes[-1], scores[:, -1] * np.sqrt(sizes[-1])
    sizes, axes = np.linalg.eigh(points.T @ points)
    return sizes[-1], points @ axes[:, -1]


def best_start(
    likelihood: Likelihood,
    clusters: int,
    starts: int,
    rng: np.random.Generator,
    near: Parameters | None = None,
) -> tuple[Parameters, Subsample, ShortRuns]:
    """Return the best of several starts, with the subsample and the independent runs on it.

    `near` is a fit of the same structure with any number of clusters. It supplies the covariance,
    and its centres compete too, with some added or dropped.
    """
    size = subsample_size(clusters)
    if near is None:
        # The covariance of one cluster would hide the groups in the noise, so begin without any.
        observations, few = likelihood.observations, likelihood
        # A part of the genes will do, unless it could lack a covariate's rare category.
        if not observations.covariates.size:
            stride = max(len(observations) // size, 1)
            few = Likelihood(likelihood.structure, observations.take(slice(0, None, stride)))
        subsample = Subsample(few, *initial_covariance_and_effects(likelihood), size, rng)
        rough = subsample.parameters(subsample.run(subsample.seed_centres(2, clusters), 4).best())
        given = np.eye(clusters)[:, few(rough).distances.argmin(axis=0)]
        near = m_step(few(rough, given), pattern_steps=3)
    subsample = Subsample(likelihood, near.covariance, near.effects, size, rng)
    inherited = subsample.inherit_centres(near, clusters)
    runs = subsample.run(np.concatenate([subsample.seed_centres(starts, clusters), inherited]))
    independent = ShortRuns(runs.memberships[:starts], runs.centres[:starts], runs.scores[:starts])
    return subsample.parameters(subsample.swap_centres(runs.best(), 7)), subsample, independent


def thorough_start(
    likelihood: Likelihood, clusters: int, rng: np.random.Generator, near: Parameters
) -> Parameters:
    """Return the winner of heats between many starts, on far more genes than `best_start` uses.

    A continuum has many optima of nearly equal height. Unless the highest is found, another seed or
    a slight change in the data gives other clusters.
    """
    subsample = Subsample(likelihood, near.covariance, near.effects, _THOROUGH_GENES, rng)
    subsample.keep_principal_axes(max(_THOROUGH_AXES, clusters))
    count = int(np.clip(_MOST_MEMBERSHIPS / clusters / len(subsample.rows), 4, _THOROUGH_RUNS))
    inherited = subsample.inherit_centres(near, clusters)[:2]
    centres = np.concatenate([inherited, subsample.seed_centres(count - len(inherited), clusters)])
    runs = subsample.run(centres, _HEATS[0][1])
    for share, iterations in _HEATS[1:]:
        runs = subsample.run(runs.best(int(np.ceil(share * count))).centres, iterations)
    return subsample.parameters(runs.best())
