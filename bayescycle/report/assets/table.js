// Shows rows of genes, sorted, a page at a time.

const PAGE_ROWS = 15;
// The first click on these brings the largest to the top, since those are the most notable.
const LARGEST_FIRST = /^(Probability|Correlation|Amplitude|SD|Misfit|Cycling|Largest|Responds|Differs)/;

class Table {
  constructor(genes, sortedBy, { onSort, onChoose }) {
    Object.assign(this, { genes, rows: [], start: 0, chosen: null, body: byId("gene-table").tBodies[0] });
    this.sortBy(genes.column(sortedBy) ?? genes.columns[0]);
    this.headers = genes.columns.map((column) => {
      const header = add(byId("gene-table").tHead.rows[0], "th", column.numeric ? { class: "number" } : {});
      add(header, "button");
      header.addEventListener("click", () => { this.sortBy(column); onSort(); });
      return header;
    });
    for (const [id, step] of [["previous", -PAGE_ROWS], ["next", PAGE_ROWS]]) {
      byId(id).addEventListener("click", () => { this.start += step; this.showPage(); });
    }
    for (const event of ["click", "focusin"]) {
      this.body.addEventListener(event, ({ target }) => {
        const line = target.closest("tr");
        if (line) onChoose(Number(line.dataset.gene));
      });
    }
  }

  sortBy(column) {
    this.direction = this.column === column ? -this.direction : LARGEST_FIRST.test(column.heading) ? -1 : 1;
    this.column = column;
  }

  // Shows rows in the chosen order, with empty cells last and the rows of the genes `first` first.
  show(rows, first) {
    const { column, direction, genes } = this, collator = new Intl.Collator("en", { numeric: true });
    const compare = column.value ? (a, b) => a - b : collator.compare;
    this.rows = rows
      .map((row) => ({
        row,
        later: !first.has(genes.geneOf(row)),
        empty: column.numeric ? Number.isNaN(column.value(row)) : column.text(row) === "",
        key: (column.value ?? column.text)(row),
      }))
      .sort((a, b) => a.later - b.later || a.empty - b.empty || direction * compare(a.key, b.key) || a.row - b.row)
      .map(({ row }) => row);
    this.geneCount = genes.genesOf(rows).length;
    genes.columns.forEach((own, i) => {
      this.headers[i].firstChild.textContent = genes.headingOf(own);
      this.headers[i].setAttribute("aria-sort", own !== column ? "none" : direction > 0 ? "ascending" : "descending");
    });
    this.start = 0;
    this.showPage();
  }

  showPage() {
    const { genes, rows, start } = this, end = Math.min(start + PAGE_ROWS, rows.length);
    this.body.replaceChildren();
    for (const row of rows.slice(start, end)) {
      const line = add(this.body, "tr", { tabindex: 0, "data-gene": genes.geneOf(row) });
      for (const column of genes.columns) {
        const text = column.text(row);
        add(line, "td", column.numeric ? { class: "number" } : { title: text }, text);
      }
    }
    byId("previous").disabled = start === 0;
    byId("next").disabled = end === rows.length;
    const [first, last, all] = [start + 1, end, rows.length].map((number) => numberText(number, true));
    const ofGenes = this.geneCount < rows.length ? `, for ${counted(this.geneCount, "gene")}` : "";
    byId("count").textContent = end ? `Rows ${first} to ${last} of ${all}${ofGenes}.` : "No gene matches.";
    this.mark(this.chosen);
  }

  mark(gene) {
    this.chosen = gene;
    for (const line of this.body.rows) line.classList.toggle("chosen", Number(line.dataset.gene) === gene);
  }
}
