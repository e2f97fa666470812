import numpy as np

from bayescycle.inference.sampling.coordinates import Coordinates, Stretch


def test_the_density_and_its_gradient_follow_the_dense_map():
    rng = np.random.default_rng(0)
    centres = [np.array(1.0), rng.normal(size=(2, 3)), rng.normal(size=2)]
    directions, widths = np.linalg.qr(rng.normal(size=(9, 2))).Q.T, np.array([3.0, 0.2])
    stretch = np.eye(9) + directions.T * (widths - 1) @ directions
    matrix = np.diag([2, 1, 2, 3, 1, 2, 3, 0.5, 0.5]) @ stretch
    coordinates = Coordinates(
        centres, [2.0, np.array([1.0, 2.0, 3.0]), 0.5], Stretch(directions, widths)
    )

    def cubes(a, b, c, weight=7.0):
        return weight * sum((x**3).sum() for x in (a, b, c)), *(
            3 * weight * x**2 for x in (a, b, c)
        )

    positions, density = rng.normal(size=(4, 9)), coordinates.log_density(cubes)
    points = np.concatenate(centres, axis=None) + positions @ matrix.T
    values, slopes = zip(*map(density, positions), strict=True)
    np.testing.assert_allclose(values, 7 * (points**3).sum(axis=1))
    np.testing.assert_allclose(slopes, 21 * points**2 @ matrix)
    np.testing.assert_allclose(coordinates.variables(positions)[1], points[:, 1:7].reshape(4, 2, 3))


def test_whitening_turns_a_normal_density_into_a_standard_one():
    rng = np.random.default_rng(0)
    root, mean = rng.normal(size=(5, 5)), rng.normal(size=5)

    def normal(x):
        scores = root @ (x - mean)
        return -scores @ scores / 2, -root.T @ scores

    density = Coordinates([np.zeros(5)], [3.0]).whitened_at_mode(normal).log_density(normal)
    position = rng.normal(size=5)
    np.testing.assert_allclose(density(position)[1], -position, atol=0.02)
