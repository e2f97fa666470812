// The table of genes and the chart of the chosen one. Data reaches the page only as textContent.
"use strict";
(() => {
  const PAGE = 15;
  const byId = (id) => document.getElementById(id);
  const { table, chart } = JSON.parse(byId("gene-data").textContent);

  function decode(text, Kind) {
    const binary = atob(text), bytes = new Uint8Array(binary.length);
    for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
    return new Kind(bytes.buffer);
  }
  const decodeCodes = (packed) => decode(packed.codes, packed.width === 1 ? Uint8Array : Uint16Array);

  // Returns a function from a row's number to its values, with NaN for those that are missing.
  function unpack(packed) {
    const codes = decodeCodes(packed), scales = decode(packed.scales, Float32Array);
    return (row) => Array.from(
      codes.subarray(row * packed.length, (row + 1) * packed.length),
      (code) => (code ? scales[2 * row] + (code - 1) * scales[2 * row + 1] : NaN),
    );
  }

  function add(parent, tag, attributes = {}, text = "") {
    const space = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
    const element = parent.appendChild(document.createElementNS(space, tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    return element;
  }

  function numberText(x, whole = true) {
    if (Number.isNaN(x)) return "";
    if (whole || x === 0 || Math.abs(x) >= 999.5) return Math.round(x).toLocaleString("en");
    return (Math.abs(x) < 0.001 ? x.toExponential(0) : x.toPrecision(3)).replaceAll("-", "−");
  }

  // The table

  const columns = table.columns.map((column) => {
    const cells = column.levels ? decodeCodes(column) : decode(column.numbers, Float32Array);
    const text = (row) => (column.levels ? column.levels[cells[row]] : numberText(cells[row], column.heading === "Rank"));
    return { ...column, cells, text, numeric: !column.levels };
  });
  const rowCount = columns[0].cells.length, rowsPerGene = rowCount / table.genes.length;
  const geneOf = (row) => Math.floor(row / rowsPerGene);
  const folded = table.genes.map((name) => name.normalize().toLowerCase());
  columns.unshift({ heading: "Gene", text: (row) => table.genes[geneOf(row)] });

  const state = { column: null, direction: 1, start: 0, gene: -1, sorted: [], shown: [] };

  function sortBy(column) {
    // The first click brings the most notable genes to the top.
    const first = /^(Probability|Correlation|Amplitude|SD|Misfit|Cycling)/.test(column.heading) ? -1 : 1;
    state.direction = state.column === column ? -state.direction : first;
    state.column = column;
    const { cells } = column, collator = new Intl.Collator("en", { numeric: true });
    const empty = (row) => (column.numeric ? Number.isNaN(cells[row]) : column.text(row) === "");
    const compare = cells
      ? (a, b) => cells[a] - cells[b]
      : (a, b) => collator.compare(column.text(a), column.text(b));
    state.sorted = Array.from({ length: rowCount }, (_, row) => row)
      .sort((a, b) => empty(a) - empty(b) || state.direction * compare(a, b) || a - b);
    for (const other of columns) other.header.removeAttribute("aria-sort");
    column.header.setAttribute("aria-sort", state.direction > 0 ? "ascending" : "descending");
    filter();
  }

  function filter() {
    const query = byId("search").value.normalize().toLowerCase().trim();
    const listed = new Set([query, ...query.split(/[\s,;]+/).filter(Boolean)]);
    const exact = folded.map((name) => listed.has(name));
    const matches = folded.map((name, gene) => exact[gene] || name.includes(query));
    const chosen = columns.filter((column) => column.select && column.select.value !== "");
    const wanted = chosen.map((column) => Number(column.select.value));
    const rows = state.sorted.filter(
      (row) => matches[geneOf(row)] && chosen.every((column, i) => column.cells[row] === wanted[i]),
    );
    state.shown = query ? rows.sort((a, b) => exact[geneOf(b)] - exact[geneOf(a)]) : rows;
    state.start = 0;
    if (rows.length) state.gene = geneOf(rows[0]);
    show();
  }

  function show() {
    const body = byId("gene-table").tBodies[0], { start, shown } = state;
    body.replaceChildren();
    for (const row of shown.slice(start, start + PAGE)) {
      const line = add(body, "tr", { tabindex: 0 });
      line.dataset.gene = geneOf(row);
      for (const column of columns) {
        const text = column.text(row);
        add(line, "td", column.numeric ? { class: "number" } : { title: text }, text);
      }
    }
    const end = Math.min(start + PAGE, shown.length), absent = table.total - table.genes.length;
    byId("previous").disabled = start === 0;
    byId("next").disabled = end === shown.length;
    byId("count").textContent =
      (end ? `Rows ${numberText(start + 1)} to ${numberText(end)} of ${numberText(shown.length)}.` : "No gene matches.") +
      (absent ? ` To keep this page small, the ${numberText(absent)} least notable genes are only in genes.csv.` : "");
    choose(state.gene);
  }

  function choose(gene) {
    state.gene = gene;
    for (const line of byId("gene-table").tBodies[0].rows) {
      line.classList.toggle("chosen", Number(line.dataset.gene) === gene);
    }
    byId("chosen-name").textContent = table.genes[gene];
    drawGene(gene);
  }

  // The chart

  const valuesOf = unpack(chart.values);
  const environments = chart.environments.map((environment) => ({
    ...environment,
    bases: unpack(environment.bases),
    basisOf: decode(environment.basisOf, Uint16Array),
    weights: environment.weights && decode(environment.weights, Float32Array),
  }));

  function curveOf(environment, gene) {
    const { parts, weights } = environment, basis = environment.basisOf[gene] - 1;
    if (basis < 0) return [];
    if (!weights) return environment.bases(basis);
    const [level, slope, ...own] = weights.subarray(gene * (parts + 2), (gene + 1) * (parts + 2));
    const columns = own.map((_, part) => environment.bases(basis * parts + part));
    return environment.curveTimes.map((time, i) =>
      own.reduce((sum, weight, part) => sum + weight * columns[part][i], level + slope * time));
  }

  function timeMeans(points) {
    const byTime = new Map();
    for (const [x, y] of points) byTime.set(x, [...(byTime.get(x) || []), y]);
    return [...byTime].map(([x, ys]) => [x, ys.reduce((a, b) => a + b) / ys.length]);
  }

  function drawGene(gene) {
    const box = byId("chart");
    box.replaceChildren();
    if (gene >= chart.genes) {
      add(box, "p", {}, `To keep this page small, only the ${numberText(chart.genes)} most notable genes can be drawn. The plot methods in Python draw any gene.`);
      return;
    }
    const values = valuesOf(gene), finite = ([, y]) => Number.isFinite(y);
    const series = environments.map((environment) => ({
      environment,
      points: environment.samples.map((sample, i) => [environment.x[i], values[sample]]).filter(finite),
      curve: curveOf(environment, gene).map((y, i) => [environment.curveX[i], y]).filter(finite),
    }));
    const heights = series.flatMap(({ points, curve }) => [...points, ...curve].map(([, y]) => y));
    if (!heights.length) {
      add(box, "p", {}, "This gene has no values to draw.");
      return;
    }
    const range = [Math.min(...heights), Math.max(...heights)];
    if (!chart.overlaid) {
      for (const one of series) drawPanel(box, [one], range, 195, 150, one.environment.name);
      return;
    }
    drawPanel(box, series, range, 390, 290, "");
    for (const { name, colour } of environments.length > 1 ? environments : []) {
      const key = add(box, "div", { class: "key" });
      add(key, "span", { style: `color: ${colour}` }, "● ");
      add(key, "span", {}, name);
    }
  }

  function drawPanel(box, series, [least, most], width, height, title) {
    const spare = 0.06 * (most - least) || 0.5, low = least - spare, high = most + spare;
    const left = 48, right = width - 12, top = title ? 18 : 6, bottom = height - 34;
    const px = (x) => left + 6 + x * (right - left - 6);
    const py = (y) => bottom - ((y - low) / (high - low)) * (bottom - top);
    const svg = add(box, "svg", { width, height, role: "img", "aria-label": "The gene over time" });
    const write = (x, y, text, more = {}) => add(svg, "text", { x, y, "text-anchor": "middle", ...more }, text);
    const path = (points, look) => add(svg, "polyline", {
      points: points.map(([x, y]) => `${px(x)},${py(y)}`).join(" "), fill: "none", ...look,
    });

    const rough = (high - low) / (title ? 4 : 6), power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
    for (let i = 0, first = Math.ceil(low / step); i < 10 && (first + i) * step <= high; i++) {
      const y = (first + i) * step;
      add(svg, "line", { x1: left, x2: right, y1: py(y), y2: py(y), stroke: "#e6e9ec" });
      write(left - 4, py(y) + 4, String(Number(y.toPrecision(6))).replace("-", "−"), { "text-anchor": "end" });
    }
    add(svg, "path", { d: `M${left},${top}V${bottom}H${right}`, fill: "none", stroke: "#56606b" });
    for (const [x, text] of series[0].environment.ticks) write(px(x), bottom + 13, text);
    write((left + right) / 2, height - 6, series[0].environment.timeLabel);
    write(-(top + bottom) / 2, 11, chart.quantity, { transform: "rotate(-90)" });
    write((left + right) / 2, 12, title, { "font-weight": 600 });

    for (const { environment: { colour }, points, curve } of series) {
      path(timeMeans(points), { stroke: colour, "stroke-width": 0.7, opacity: 0.55 });
      if (curve.length) path(curve, { class: "curve", stroke: colour, "stroke-width": 2.2 });
      for (const [x, y] of points) add(svg, "circle", { cx: px(x), cy: py(y), r: 2.3, fill: colour });
    }
  }

  // The controls

  for (const column of columns) {
    column.header = add(byId("gene-table").tHead.rows[0], "th", column.numeric ? { class: "number" } : {});
    add(column.header, "button", {}, column.heading);
    column.header.addEventListener("click", () => sortBy(column));
    if (!column.levels || column.levels.length < 2) continue;
    column.select = add(add(byId("controls"), "label", {}, column.heading), "select");
    add(column.select, "option", { value: "" }, "any");
    column.levels.forEach((level, code) => level && add(column.select, "option", { value: code }, level));
    column.select.addEventListener("change", filter);
  }
  for (const [id, step] of [["previous", -PAGE], ["next", PAGE]]) {
    byId(id).addEventListener("click", () => { state.start += step; show(); });
  }
  for (const event of ["click", "focusin"]) {
    byId("gene-table").tBodies[0].addEventListener(event, ({ target }) => {
      const line = target.closest("tr");
      if (line) choose(Number(line.dataset.gene));
    });
  }
  byId("search").addEventListener("input", filter);
  sortBy(columns.find((column) => column.heading === table.sortedBy) ?? columns[0]);
})();
