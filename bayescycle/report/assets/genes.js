// The table of genes as data. A gene has one row, or one for each environment.

class Genes {
  constructor(table) {
    this.identifiers = table.genes;
    this.names = table.names;
    this.symbols = table.symbols;
    this.omitted = table.total - table.genes.length;
    this.rowsPerGene = table.rowsPerGene;
    this.rows = Array.from({ length: table.genes.length * table.rowsPerGene }, (_, row) => row);
    this.changes = table.changes;
    this.peaks = table.peaks;
    this.periodCodes = table.peaks && unpackCodes(table.peaks.periods);
    // The reader chooses which pair of environments is compared, and the unit of time.
    this.pair = 0;
    this.inCycles = false;

    const texts = this.names ? { Name: this.names, Gene: this.identifiers } : { Gene: this.identifiers };
    this.columns = [
      ...Object.entries(texts).map(([heading, cells]) => ({ heading, text: (row) => cells[this.geneOf(row)] })),
      ...table.columns.map((packed) => this.unpackColumn(packed)),
    ];
  }

  // A column has a `text` for each row and, to sort by, a `value`: a number, or a level's place.
  unpackColumn(packed) {
    const { heading, levels, whole } = packed;
    const cells = levels ? unpackCodes(packed) : unpackNumbers(packed);
    let value = (row) => cells[row];
    if (this.changes?.headings.includes(heading)) {
      const { pairs } = this.changes;
      value = (row) => (pairs[this.pair].rows.includes(row % this.rowsPerGene)
        ? cells[this.geneOf(row) * pairs.length + this.pair]
        : NaN);
    } else if (heading === this.peaks?.time || heading === this.peaks?.margin) {
      value = (row) => cells[row] / (this.inCycles ? this.periodOf(row) : 1);
    }
    const text = (row) => (levels ? levels[value(row)] ?? "" : numberText(value(row), whole));
    return { heading, levels, whole, numeric: !levels, value, text };
  }

  column(heading) {
    return this.columns.find((column) => column.heading === heading);
  }

  headingOf({ heading }) {
    return this.inCycles && heading === this.peaks.time ? "Peak time (cycles)" : heading;
  }

  geneOf(row) {
    return Math.floor(row / this.rowsPerGene);
  }

  genesOf(rows) {
    return [...new Set(rows.map((row) => this.geneOf(row)))];
  }

  label(gene) {
    return this.names?.[gene] || this.identifiers[gene];
  }

  title(gene) {
    const label = this.label(gene), identifier = this.identifiers[gene];
    return label === identifier ? label : `${label} (${identifier})`;
  }

  periodOf(row) {
    return this.peaks.periods.levels[this.periodCodes[row]] ?? NaN;
  }

  // A row's peak, in the chosen unit of time; null unless the gene is called as cycling there.
  peakOf(row) {
    if (!this.peaks || this.column(this.peaks.called).text(row) !== "yes") return null;
    return {
      time: this.column(this.peaks.time).value(row),
      margin: this.column(this.peaks.margin)?.value(row) ?? NaN,
      period: this.inCycles ? 1 : this.periodOf(row),
    };
  }
}
