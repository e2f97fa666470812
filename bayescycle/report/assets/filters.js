// The controls above the table, and which rows they let through.

const modulo = (x, period) => ((x % period) + period) % period;

// Whether a peak falls between two times. The range runs round the cycle, so 22 to 2 spans 0.
function peaksBetween({ time, period }, from, to) {
  const start = Number.isNaN(from) ? 0 : from, end = Number.isNaN(to) ? period : to;
  return modulo(time - start, period) <= (end >= start ? end - start : modulo(end - start, period));
}

class Filters {
  constructor(genes, timeUnit) {
    this.genes = genes;
    this.menus = [];
    const { changes, peaks } = genes;
    for (const column of genes.columns) {
      if (!column.levels) continue;
      const options = column.levels.filter(Boolean).map((level) => [level, [level]]);
      let label = column.heading;
      if (column.heading === changes?.headings[0]) {
        options.unshift(["changed in any way", changes.changed]);
        if (changes.pairs.length > 1) this.pair = this.addMenu("Compare", changes.pairs.map(({ name }) => name));
        else label = `${label} from ${changes.pairs[0].name}`;
      } else if (column.levels.length < 2) continue;
      const menu = this.addMenu(column.heading, ["any", ...options.map(([text]) => text)], label);
      this.menus.push({ menu, column, allowed: [null, ...options.map(([, levels]) => levels)] });
    }
    if (!peaks) return;
    const range = add(byId("controls"), "span", { class: "range" });
    [this.from, this.to] = [["from", "Cycling, with a peak from"], ["to", "to"]].map(([end, text]) =>
      add(add(range, "label", {}, text), "input", { id: `peak-${end}`, type: "number", step: "any", autocomplete: "off" }));
    if (peaks.periods.levels.filter(Boolean).length > 1) {
      this.unit = this.addMenu("Time in", [timeUnit ?? "its own unit", "fractions of a cycle"]);
    } else add(range, "span", {}, ` ${timeUnit ?? ""}`);
  }

  addMenu(name, options, label = name) {
    const menu = add(add(byId("controls"), "label", {}, label), "select", { name, autocomplete: "off" });
    for (const text of options) add(menu, "option", {}, text);
    return menu;
  }

  // What the controls hold, to keep and to put back.
  get settings() {
    return [...byId("controls").querySelectorAll("input, select")].map((box) => box.selectedIndex ?? box.value);
  }

  set settings(values) {
    byId("controls").querySelectorAll("input, select").forEach((box, i) => {
      if (box.tagName === "SELECT") box.selectedIndex = values[i] in box.options ? values[i] : 0;
      else box.value = values[i] ?? "";
    });
  }

  // Gives the table the chosen pair and unit, and returns the rows that pass.
  apply() {
    const { genes } = this, from = this.from?.valueAsNumber ?? NaN, to = this.to?.valueAsNumber ?? NaN;
    genes.pair = this.pair?.selectedIndex ?? 0;
    genes.inCycles = this.unit?.selectedIndex === 1;
    let { rows } = genes;
    for (const { menu, column, allowed } of this.menus) {
      const levels = allowed[menu.selectedIndex];
      if (levels) rows = rows.filter((row) => levels.includes(column.text(row)));
    }
    if (Number.isNaN(from) && Number.isNaN(to)) return rows;
    return rows.filter((row) => {
      const peak = genes.peakOf(row);
      return peak && peaksBetween(peak, from, to);
    });
  }
}
