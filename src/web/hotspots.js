// The columns of the table of functions.

import { changeCell, changeOf } from "./describe.js";
import { badge, html } from "./dom.js";
import { hasCategories, shortName } from "./format.js";
import { lineSuffix } from "./model.js";
import { amountColumn } from "./table.js";

/** @typedef {import("./model.js").FlameSymbol} FlameSymbol */
/** @typedef {import("./table.js").Column<FlameSymbol>} HotspotColumn */

/**
 * @param {import("./model.js").Model} model
 * @returns {(HotspotColumn | false | undefined)[]}
 */
export function hotspotColumns(model) {
  const { data, symbols } = model;
  const rows = hotspotRows(model);
  const [categories] = data.splits;
  const name = (/** @type {FlameSymbol} */ symbol) => {
    const title = `${symbol.name}\n${symbol.file}${symbol.line ? `:${symbol.line}` : ""}`.slice(0, 2000);
    return html("span", { title }, shortName(symbol.name) + lineSuffix({ symbol, data }));
  };
  const amount = (/** @type {"self" | "total"} */ of) =>
    amountColumn(of, rows, data.unit, (symbol) => Number(symbol[of]) / Number(symbols[0].total));
  const change = (/** @type {FlameSymbol} */ it) => changeOf(data, it.base_total, it.total, symbols[0]);
  return [
    {
      name: "name",
      heading: rows[0]?.is_label ? "Label" : "Function",
      cell: name,
      order: (symbol) => shortName(symbol.name).toLowerCase(),
    },
    hasCategories(data.metric) && {
      name: "category",
      heading: "Kind",
      cell: ({ category }) => category !== null && badge(categories.values[category], categories.colors[category]),
      order: ({ category }) => (category === null ? "~" : categories.values[category]),
    },
    amount("self"),
    amount("total"),
    data.base && {
      name: "change",
      heading: "Δ total",
      cell: (it) => changeCell(change(it)),
      order: (it) => change(it).amount,
    },
  ];
}

/**
 * The functions, or the labels if the graph has no functions.
 * @param {import("./model.js").Model} model
 */
export function hotspotRows({ symbols }) {
  const functions = symbols.slice(1).filter((symbol) => !symbol.is_label);
  return functions.length ? functions : symbols.slice(1);
}
