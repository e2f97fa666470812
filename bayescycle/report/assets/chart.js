// Draws a gene as one SVG, which holds its own title and key, so that it can be saved as it is.

const CHART = { ink: "#1d232a", axis: "#56606b", grid: "#e6e9ec", letter: 6.2, line: 16, peakRow: 9 };
const LINES = ["points", "curve", "withHarmonic", "lower", "upper"];

function roundTicks(low, high, most) {
  const rough = (high - low) / most, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough), first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step)
    .map((x) => [x, String(Number(x.toPrecision(6))).replace("-", "−")]);
}

const extent = (values) => values.reduce(([a, b], x) => [Math.min(a, x), Math.max(b, x)], [Infinity, -Infinity]);

// Cuts from the middle, since identifiers differ at their ends.
function shortened(text, pixels) {
  const letters = [...text], half = Math.max(Math.floor(pixels / CHART.letter / 2), 2);
  return letters.length <= 2 * half ? text : `${letters.slice(0, half - 1).join("")}…${letters.slice(-half).join("")}`;
}

function timeMeans(points) {
  const byTime = new Map();
  for (const [x, y] of points) byTime.set(x, [...(byTime.get(x) ?? []), y]);
  return [...byTime].map(([x, ys]) => [x, ys.reduce((a, b) => a + b) / ys.length]);
}

// The first peak from the first sample on. Its time in the table counts from 0.
function shownPeak({ peak: { time, period }, times }) {
  const [first] = extent(times);
  return first + modulo(time - first, period);
}

// `series` are those of `Curves.of`, each with its `peak` and a `note` for the key.
function drawChart(box, series, { title, quantity, overlaid, inCycles }) {
  const width = Math.min(Math.max(box.clientWidth, 280), 720);
  const svg = add(box, "svg", {
    role: "img", "aria-label": `${title} over time`, fill: CHART.ink,
    "font-family": "Helvetica, Arial, sans-serif", "font-size": 11,
  });
  const paper = add(svg, "rect", { width, fill: "#fff" });
  add(svg, "text", { id: "chosen-name", x: 2, y: 15, "font-size": 14, "font-weight": 600 }, shortened(title, width / 1.3));

  const groups = overlaid ? [series] : series.map((one) => [one]);
  const down = Math.ceil(groups.length / Math.max(Math.floor(width / 175), 1)), across = Math.ceil(groups.length / down);
  const size = { width: width / across, height: overlaid ? 270 : 160 };
  const range = extent(series.flatMap((one) => LINES.flatMap((line) => one[line].map(([, y]) => y))));
  groups.forEach((group, i) => {
    const place = `translate(${(i % across) * size.width},${24 + Math.floor(i / across) * size.height})`;
    const heading = overlaid ? "" : group[0].environment.name;
    drawPanel(add(svg, "g", { transform: place }), group, { ...size, range, heading, quantity, inCycles });
  });

  let height = 24 + down * size.height;
  for (const { environment: { name, colour }, note } of series) {
    const named = series.length > 1 && (overlaid || note);
    if (!named && !note) continue;
    height += CHART.line;
    const text = [named && shortened(name, width - 30 - CHART.letter * note.length), note].filter(Boolean).join(": ");
    add(svg, "rect", { x: 4, y: height - 13, width: 10, height: 10, fill: colour });
    add(svg, "text", { class: "key", x: 20, y: height - 4, "font-size": 12 }, text);
  }
  height += 4;
  paper.setAttribute("height", height);
  Object.entries({ width, height, viewBox: `0 0 ${width} ${height}` }).forEach((pair) => svg.setAttribute(...pair));
}

function drawPanel(panel, series, { width, height, range: [least, most], heading, quantity, inCycles }) {
  const peaked = series.filter(({ peak, points }) => Number.isFinite(peak?.time) && points.length);
  const left = 48, right = width - 14, top = heading ? 18 : 4, bottom = height - 36;
  const spare = 0.05 * (most - least) || 0.5, low = least - spare, high = most + spare;
  const py = (y) => bottom - ((y - low) / (high - low)) * (bottom - top - CHART.peakRow * peaked.length);

  const { stretch, ticks, timeLabel } = series[0].environment;
  const warp = (x) => (stretch && !inCycles ? Math.asinh((x - stretch.start) / stretch.step) : x);
  const sampled = series.flatMap(({ times }) => times), [first] = extent(sampled);
  const [, last] = extent([...sampled, ...peaked.map((one) => shownPeak(one) + (one.peak.margin || 0))]);
  const share = (x) => (last > first ? (warp(x) - warp(first)) / (warp(last) - warp(first)) : 0.5);
  const px = (x) => left + 6 + share(x) * (right - left - 6);

  const write = (x, y, text, more = {}) => add(panel, "text", { x, y, "text-anchor": "middle", ...more }, text);
  const trace = (tag, points, look) => points.length && add(panel, tag, {
    points: points.map(([x, y]) => `${px(x).toFixed(2)},${py(y).toFixed(2)}`).join(" "), fill: "none", ...look,
  });
  for (const [y, text] of roundTicks(low, high, heading ? 4 : 7)) {
    add(panel, "path", { d: `M${left},${py(y)}H${right}`, stroke: CHART.grid });
    write(left - 4, py(y) + 4, text, { "text-anchor": "end" });
  }
  add(panel, "path", { d: `M${left},${top}V${bottom}H${right}`, fill: "none", stroke: CHART.axis });
  // A trace has so many times that they would make odd ticks, and its points would hide its curve.
  const dense = new Set(series[0].times).size > 100;
  for (const [x, text] of inCycles || (dense && !stretch) ? roundTicks(first, last, heading ? 4 : 8) : ticks) {
    add(panel, "path", { d: `M${px(x)},${bottom}v3`, stroke: CHART.axis });
    write(px(x), bottom + 14, text, { class: "time" });
  }
  write((left + right) / 2, height - 7, inCycles ? "Time (cycles)" : timeLabel);
  write(-(top + bottom) / 2, 11, shortened(quantity, height + 20), { transform: "rotate(-90)" });
  if (heading) write(width / 2 + 10, 12, shortened(heading, width - 30), { "font-weight": 600 });

  for (const { environment: { colour }, lower, upper } of series) {
    trace("polygon", [...lower, ...[...upper].reverse()], { class: "band", fill: colour, opacity: 0.18 });
  }
  for (const { environment: { colour }, points, curve, withHarmonic } of series) {
    // A line through the means would be one too many beside two curves.
    if (!withHarmonic.length) trace("polyline", timeMeans(points), { stroke: colour, "stroke-width": 0.7, opacity: 0.55 });
    trace("polyline", withHarmonic, { class: "harmonic", stroke: colour, "stroke-width": 1.3, "stroke-dasharray": "4 3" });
    trace("polyline", curve, { class: "curve", stroke: colour, "stroke-width": 2.2 });
    for (const [x, y] of points) add(panel, "circle", { cx: px(x), cy: py(y), r: dense ? 0.8 : 2.3, fill: colour });
  }
  peaked.forEach((one, i) => {
    const time = shownPeak(one), { margin } = one.peak, { colour } = one.environment, y = top + 4 + CHART.peakRow * i;
    const [from, to] = [Math.max(time - margin, first), time + margin].map(px);
    if (margin > 0) add(panel, "path", { d: `M${from},${y}H${to}`, stroke: colour, "stroke-width": 1.5 });
    add(panel, "path", { class: "peak", d: `M${px(time)},${y + 5}l-4.5,-8h9z`, fill: colour });
  });
}
