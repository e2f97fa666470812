// A gene's values and curves in each environment. `Curves` in explorer.py has the formulas.

class Curves {
  constructor(chart) {
    this.valuesOf = unpackRows(chart.values);
    this.environments = chart.environments.map((environment) => ({
      ...environment,
      bases: unpackRows(environment.bases),
      basisOf: unpackCodes(environment.basisOf),
      weights: environment.weights && unpackNumbers(environment.weights),
      margins: environment.margins && unpackNumbers(environment.margins),
    }));
  }

  // Each of `points`, `curve`, `withHarmonic`, `lower` and `upper` is a list of [time, value].
  of(gene) {
    const values = this.valuesOf(gene);
    const paired = (times, ys = []) => ys.map((y, i) => [times[i], y]).filter(([, y]) => Number.isFinite(y));
    return this.environments.map((environment) => {
      const { curve, withHarmonic, lower, upper } = this.lines(environment, gene), { curveTimes } = environment;
      return {
        environment,
        points: paired(environment.times, environment.samples.map((sample) => values[sample])),
        curve: paired(curveTimes, curve),
        withHarmonic: paired(curveTimes, withHarmonic),
        lower: paired(curveTimes, lower),
        upper: paired(curveTimes, upper),
      };
    });
  }

  lines({ basisOf, bases, parts, weights, margins, curveTimes }, gene) {
    const basis = basisOf[gene] - 1;
    if (basis < 0) return {};
    const own = Array.from({ length: parts }, (_, part) => bases(basis * parts + part));
    if (!weights) return { curve: own[0], lower: own[1], upper: own[2] };

    const [level, slope, ...sizes] = weights.subarray(gene * (parts + 2), (gene + 1) * (parts + 2));
    const harmonic = (first, i) => sizes[first] * own[first][i] + sizes[first + 1] * own[first + 1][i];
    const curve = curveTimes.map((time, i) => level + slope * time + harmonic(0, i));
    const [a, b, c] = margins?.subarray(3 * gene, 3 * gene + 3) ?? [];
    const margin = (i) => Math.hypot(a * own[0][i] + b * own[1][i], c * own[1][i]);
    return {
      curve,
      withHarmonic: sizes[2] || sizes[3] ? curve.map((y, i) => y + harmonic(2, i)) : [],
      lower: curve.map((y, i) => y - margin(i)),
      upper: curve.map((y, i) => y + margin(i)),
    };
  }
}
