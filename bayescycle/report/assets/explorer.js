// Joins the search, the filters, the table and the chart.

const MOST_NAMED = 200;

function listing(texts) {
  const more = texts.length - MOST_NAMED;
  return texts.slice(0, MOST_NAMED).join(", ") + (more > 0 ? ` and ${numberText(more, true)} more` : "");
}

function startExplorer({ table: packed, chart }) {
  const genes = new Genes(packed), search = new Search(genes), curves = new Curves(chart);
  const filters = new Filters(genes, chart.timeUnit);
  const table = new Table(genes, packed.sortedBy, { onSort: refresh, onChoose: choose });

  function refresh() {
    const query = byId("search").value, found = query.trim() ? search.find(query) : null;
    const isFound = (gene) => !found || found.exact.has(gene) || found.partial.has(gene);
    table.show(filters.apply().filter((row) => isFound(genes.geneOf(row))), found?.exact ?? new Set());
    // A gene is drawn unasked only if it is one that was searched for, and not one like it.
    const top = genes.geneOf(table.rows[0]);
    choose(table.rows.length && (!found || found.exact.has(top)) ? top : null);
    byId("notice").textContent = found ? searchNotice(found) : "";
    byId("exported").textContent = "";
    byId("exports").disabled = !table.rows.length;
  }

  function searchNotice({ exact, partial, missing }) {
    const shown = new Set(genes.genesOf(table.rows));
    const hidden = [...exact].filter((gene) => !shown.has(gene)).map((gene) => genes.label(gene));
    const where = genes.omitted ? " on this page" : "";
    return [
      missing.length && (partial.size
        ? `No gene${where} is named ${missing[0]}. The table has those that contain it.`
        : `Not found${where}${missing.length > 1 ? ` (${missing.length})` : ""}: ${listing(missing)}.`),
      hidden.length && `Found, but hidden by the filters: ${listing(hidden)}.`,
    ].filter(Boolean).join(" ");
  }

  // Adds to an environment's series its peak, and puts its times in the chosen unit.
  function withPeak(series, row) {
    const peak = genes.peakOf(row), period = genes.inCycles ? genes.periodOf(row) : 1;
    const timed = { ...series, peak, times: series.environment.times.map((time) => time / period) };
    for (const line of LINES) timed[line] = series[line].map(([time, y]) => [time / period, y]);
    if (!peak) {
      const tested = genes.peaks && genes.column(genes.peaks.called).text(row);
      return { ...timed, note: !genes.peaks ? "" : tested ? "not shown to cycle" : "not analysed" };
    }
    const margin = peak.margin > 0 ? ` ± ${Number(peak.margin.toPrecision(2))}` : "";
    return { ...timed, note: `peak at ${numberText(peak.time)}${margin} ${genes.inCycles ? "cycles" : chart.timeUnit ?? ""}` };
  }

  function choose(gene) {
    table.mark(gene);
    const box = byId("chart"), drawable = gene !== null && gene < chart.genes;
    // A culture without a period has no place on an axis of cycles.
    const series = (drawable ? curves.of(gene) : [])
      .map((one, i) => withPeak(one, gene * genes.rowsPerGene + (i % genes.rowsPerGene)))
      .filter(({ times }) => Number.isFinite(times[0]));
    const hasValues = series.some(({ points }) => points.length);
    box.replaceChildren();
    byId("chart-notes").hidden = !hasValues;
    if (hasValues) drawChart(box, series, { ...chart, title: genes.title(gene), inCycles: genes.inCycles });
    else if (gene === null) add(box, "p", { class: "aside" }, table.rows.length ? "Click a row to draw its gene." : "");
    else if (drawable) add(box, "p", {}, `${genes.title(gene)} has no ${series.length ? "values" : "cycle"} to draw.`);
    else {
      add(box, "p", {}, `${genes.title(gene)} is not drawn. To keep this page small, it has the values of only ` +
        `the ${counted(chart.genes, "most notable gene")}. The plot methods in Python draw any gene.`);
    }
  }

  offerExports(genes, () => table.rows);
  for (const button of byId("chart-notes").querySelectorAll("[data-format]")) {
    button.addEventListener("click", () => saveFigure(
      genes.label(table.chosen).replace(/[^\p{L}\p{N}_-]+/gu, "_"),
      new XMLSerializer().serializeToString(byId("chart").firstChild),
      button.dataset.format,
    ));
  }
  if (genes.omitted) {
    byId("omitted").textContent =
      `To keep this page small, the ${counted(genes.omitted, "least notable gene")} are only in genes.csv.`;
  }

  // Browsers refill controls after Back without telling the page. So that is turned off, by
  // autocomplete="off", and the settings are kept in the history instead.
  function onChange() {
    refresh();
    history.replaceState(filters.settings, "");
  }
  byId("controls").addEventListener("input", onChange);
  byId("reset").addEventListener("click", () => { filters.settings = []; onChange(); });
  addEventListener("hashchange", () => history.replaceState(filters.settings, ""));
  addEventListener("resize", () => choose(table.chosen));
  filters.settings = history.state ?? [];
  refresh();
}

if (byId("gene-data")) startExplorer(JSON.parse(byId("gene-data").textContent));
