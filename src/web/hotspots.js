// The columns of the table of functions.

import { badge, html } from "./dom.js";
import { columnsFor, exact, percent, points, quantity, shortName } from "./format.js";

/** @typedef {import("./model.js").FlameSymbol} FlameSymbol */
/** @typedef {import("./table.js").Column<FlameSymbol>} HotspotColumn */

/**
 * @param {import("./model.js").Model} model
 * @param {"self" | "total"} name
 * @param {string} heading
 * @returns {HotspotColumn}
 */
function amountColumn(model, name, heading) {
  const { data, symbols } = model;
  const largest = hotspotRows(model).reduce((max, it) => Math.max(max, Math.abs(Number(it[name]))), 0);
  const cell = (/** @type {FlameSymbol} */ symbol) => {
    const share = Number(symbol[name]) / Number(symbols[0].total);
    const title = `${exact(symbol[name])} ${data.unit}`;
    const element = html("div", { class: "meter", title }, html("small", {}, quantity(symbol[name], data.unit)));
    element.append(html("span", {}, percent(share)));
    element.style.setProperty("--part", String(Math.abs(Number(symbol[name])) / largest || 0));
    return element;
  };
  return { name, heading, cell, order: (symbol) => Number(symbol[name]) };
}

/**
 * The change in a function's total.
 * @param {import("./model.js").Model} model
 * @returns {HotspotColumn}
 */
function changeColumn({ data, symbols }) {
  const order = (/** @type {FlameSymbol} */ it) => Number(it.total) - Number(it.base_total) * (data.base?.factor ?? 1);
  const cell = (/** @type {FlameSymbol} */ symbol) => {
    const change = order(symbol);
    const share = points(change / Number(symbols[0].total));
    const text = data.base?.by_share ? share : (change > 0 ? "+" : "") + quantity(change, data.unit);
    return html("span", { class: text !== "0" && (change > 0 ? "more" : "less") }, text);
  };
  return { name: "change", heading: "Δ total", cell, order };
}

/**
 * @param {import("./model.js").Model} model
 * @returns {HotspotColumn[]}
 */
export function hotspotColumns(model) {
  const { data } = model;
  const [categories] = data.splits;
  const name = (/** @type {FlameSymbol} */ symbol) => {
    const line = data.by_line && symbol.line ? `:${symbol.line}` : "";
    const title = `${symbol.name}\n${symbol.file}${symbol.line ? `:${symbol.line}` : ""}`.slice(0, 2000);
    return html("span", { title }, shortName(symbol.name) + line);
  };
  return columnsFor(data.metric, [
    {
      name: "name",
      heading: hotspotRows(model)[0]?.is_label ? "Label" : "Function",
      cell: name,
      order: (symbol) => shortName(symbol.name).toLowerCase(),
    },
    {
      name: "category",
      heading: "Kind",
      cell: ({ category }) => category !== null && badge(categories.values[category], categories.colors[category]),
      order: ({ category }) => (category === null ? "~" : categories.values[category]),
    },
    amountColumn(model, "self", "Self"),
    amountColumn(model, "total", "Total"),
    ...(data.base ? [changeColumn(model)] : []),
  ]);
}

/**
 * The functions, or the labels if the graph has no functions.
 * @param {import("./model.js").Model} model
 */
export function hotspotRows({ symbols }) {
  const functions = symbols.slice(1).filter((symbol) => !symbol.is_label);
  return functions.length ? functions : symbols.slice(1);
}
