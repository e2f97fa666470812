import numpy as np

from bayescycle.inference.sampling.coordinates import Coordinates, Stretch


def test_the_density_and_its_gradient_follow_the_dense_map():
    rng = np.random.default_rng(0)
    centres = [np.array(1.0), rng.normal(size=(2, 3)), rng.normal(size=2)]
    scales = [2.0, np.array([1.0, 2.0, 3.0]), 0.5]
    directions, widths = np.linalg.qr(rng.normal(size=(9, 2))).Q.T, np.array([3.0, 0.2])
    stretch = np.eye(9) + directions.T * (widths - 1) @ directions
    matrix = np.diag([2, 1, 2, 3, 1, 2, 3, 0.5, 0.5]) @ stretch
    coordinates = Coordinates(centres, scales, Stretch(directions, widths))

    def cubes(a, b, c, weight):
        return weight * sum((x**3).sum() for x in (a, b, c)), *(
            3 * weight * x**2 for x in (a, b, c)
        )

    positions, density = rng.normal(size=(4, 9)), coordinates.log_density(cubes, [7.0])
    points = np.concatenate(centres, axis=None) + positions @ matrix.T
    values, slopes = zip(*map(density, positions), strict=True)
    np.testing.assert_allclose(values, 7 * (points**3).sum(axis=1))
    np.testing.assert_allclose(slopes, 21 * points**2 @ matrix)
    np.testing.assert_allclose(coordinates.variables(positions)[1], points[:, 1:7].reshape(4, 2, 3))
