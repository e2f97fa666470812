// Copies or downloads all the rows that match, as a list of genes or as a table.

const EXPORTED_DIGITS = 4;

// As in the files of results, text that a spreadsheet would run as a formula gets an apostrophe.
function spreadsheetCell(text) {
  const safe = /^\s*[-+=@]|^[\t\r]/.test(text) && !/^[-+]?\d*\.?\d+$/.test(text) ? `'${text}` : text;
  return /[,;"\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function exportedCell(column, row) {
  if (!column.numeric) return spreadsheetCell(column.levels ? column.text(row).trim() : column.text(row));
  const x = column.value(row);
  return Number.isNaN(x) ? "" : String(column.whole ? x : Number(x.toPrecision(EXPORTED_DIGITS)));
}

function tableText(genes, rows, separator) {
  const pair = genes.changes?.pairs[genes.pair];
  const headings = genes.columns.map((column) => spreadsheetCell(
    column.heading === genes.changes?.headings[0] ? `${column.heading}, ${pair.name}` : genes.headingOf(column),
  ));
  const lines = [headings, ...rows.map((row) => genes.columns.map((column) => exportedCell(column, row)))];
  return lines.map((cells) => `${cells.join(separator)}\n`).join("");
}

function listText(texts) {
  return [...new Set(texts)].map((text) => `${text.replace(/[\r\n]+/g, " ")}\n`).join("");
}

// `matching` returns the rows to export.
function offerExports(genes, matching) {
  const identifiers = () => listText(genes.genesOf(matching()).map((gene) => genes.identifiers[gene]));
  const names = () => listText(genes.genesOf(matching()).map((gene) => genes.label(gene)));
  const copy = (text) => navigator.clipboard.writeText(text).then(() => "Copied.");
  const actions = {
    "copy-list": () => copy(identifiers()),
    "copy-names": () => copy(names()),
    "copy-table": () => copy(tableText(genes, matching(), "\t")),
    "save-list": () => saveFile("matching_genes.txt", identifiers()),
    // Excel needs the byte-order mark to read the headings' symbols.
    "save-table": () => saveFile("matching_genes.csv", `\ufeff${tableText(genes, matching(), ",")}`),
  };
  for (const [id, action] of Object.entries(actions)) {
    byId(id)?.addEventListener("click", async () => {
      try {
        byId("exported").textContent = (await action()) ?? "";
      } catch {
        byId("exported").textContent = "The browser does not allow copying here. Download instead.";
      }
    });
  }
}
