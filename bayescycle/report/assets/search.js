// Finds genes by identifier, name or a core gene's symbol, in any case and in any Ensembl version.

const searchKey = (text) => text.normalize().toLowerCase().trim();
const unversioned = (key) => key.replace(/^(ens[a-z]*\d{6,})\.\d+$/, "$1");

class Search {
  constructor(genes) {
    this.keys = genes.identifiers.map((text, gene) =>
      [text, genes.names?.[gene] ?? "", ...(genes.symbols[gene] ?? [])].map(searchKey));
    this.index = new Map();
    this.keys.forEach((keys, gene) => {
      for (const key of new Set(keys.filter(Boolean).map(unversioned))) {
        if (!this.index.has(key)) this.index.set(key, []);
        this.index.get(key).push(gene);
      }
    });
  }

  named(text) {
    return this.index.get(unversioned(searchKey(text))) ?? [];
  }

  // Returns the genes that the query names (`exact`), those that contain it (`partial`), and the
  // entries that name no gene (`missing`). A query that is no gene, or part of one, is a list.
  find(query) {
    const key = searchKey(query), partial = new Set();
    this.keys.forEach((keys, gene) => keys.some((own) => own.includes(key)) && partial.add(gene));
    const entries = partial.size || this.named(query).length
      ? [query.trim()]
      : [...new Set(query.split(/[\s,;"]+/).map((text) => text.replace(/^'(.*)'$/, "$1")).filter(Boolean))];
    return {
      exact: new Set(entries.flatMap((entry) => this.named(entry))),
      partial,
      missing: entries.filter((entry) => !this.named(entry).length),
    };
  }
}
