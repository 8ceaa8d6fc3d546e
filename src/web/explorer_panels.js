// The explorer's tabs, except the flame graph: what each asks the server, and how it shows the answer.

import { colorOfCategory, timeChart } from "./chart.js";
import { badge, html, swatch } from "./dom.js";
import { ask } from "./explorer_api.js";
import { chartFindings, categoryTimeline } from "./explorer_history.js";
import { baseQuery, isComparing, linkTo, spanQuery, windowQuery } from "./explorer_state.js";
import { findingList } from "./findings.js";
import { exact, hasCategories, percent, points, quantity, shortName } from "./format.js";
import { lineHeat } from "./line_heat.js";
import { amountColumn, Table } from "./table.js";

/** @typedef {import("./explorer_state.js").ExplorerState} ExplorerState */
/** @typedef {import("./explorer_state.js").ExplorerChange} ExplorerChange */
/** @typedef {import("./table.js").Column<any>} AnyColumn */

/**
 * @typedef {object} Panel
 * @property {string} title
 * @property {(state: ExplorerState) => Promise<any>} load gives a report's shared fields, and its own
 * @property {(answer: any) => HTMLElement} draw
 * @property {(state: ExplorerState) => string} [caveat] what it leaves out of the choices that the page shows
 * @property {boolean} [wholeSpan] it ignores the window, and takes too long to follow every change
 */

const MAX_ROWS = 1000;
const MAX_LINES = 80;
const MAX_CHARTS = 20;
const STATUS_COLORS = { new: "#e8490f", grew: "#e8490f", vanished: "#1c71d8", shrank: "#1c71d8" };
const BUILT_IN_CATEGORIES = ["cpu", "lock", "io", "sleep", "gc"];

/**
 * @param {"self" | "total"} of
 * @param {any} answer of `diff`
 * @returns {AnyColumn}
 */
function changeColumn(of, { measure, unit }) {
  const text = (/** @type {number} */ it) =>
    measure === "share" ? points(it) : (it > 0 ? "+" : "") + quantity(it, unit);
  const cell = (/** @type {any} */ row) => {
    const [change, low, high] = ["", "_low", "_high"].map((part) => row[`${of}_change${part}`]);
    const tone = row.significant && low * high > 0 ? (change > 0 ? "more" : "less") : "noise";
    return html("span", { class: tone, title: low !== null && `Between ${text(low)} and ${text(high)}` }, text(change));
  };
  return { name: `${of}_change`, heading: `Δ ${of}`, cell, order: (row) => row[`${of}_change`] };
}

/**
 * @param {any} answer of `top` or `diff`
 * @returns {(AnyColumn | false)[]}
 */
function hotspotColumns(answer) {
  /** @type {AnyColumn} */
  const name = {
    name: "name",
    heading: "Function",
    cell: (row) => {
      const place = row.file && html("small", {}, row.file + (row.line ? `:${row.line}` : ""));
      return html("span", { title: row.name }, shortName(row.name), place);
    },
    order: (row) => shortName(row.name),
  };
  const [self, total] = /** @type {const} */ (["self", "total"]).map((of) =>
    amountColumn(of, answer.rows, answer.unit, (/** @type {any} */ row) => row[`${of}_share`]),
  );
  if ("base_profiles" in answer) {
    const verdict = (/** @type {any} */ { status, cause }) =>
      status in STATUS_COLORS && badge(cause ?? status, STATUS_COLORS[/** @type {"new"} */ (status)]);
    const change = { name: "category", heading: "Change", cell: verdict };
    return [name, change, self, changeColumn("self", answer), total, changeColumn("total", answer)];
  }
  const kind = (/** @type {any} */ row) => {
    const position = BUILT_IN_CATEGORIES.indexOf(row.kind);
    return row.kind && badge(row.kind, position < 0 ? "#9aa3af" : colorOfCategory(position));
  };
  return [
    name,
    hasCategories(answer.metric) && { name: "category", heading: "Kind", cell: kind, order: (row) => row.kind },
    self,
    total,
    { name: "paths", heading: "Paths", cell: (row) => exact(row.paths), order: (row) => row.paths },
  ];
}

/**
 * @param {ExplorerChange} change
 * @returns {Panel}
 */
function hotspotsPanel(change) {
  /** @type {Table<any>} */
  const table = new Table({
    sort: (order) => change({ order }),
    choose: ({ name }) => location.assign(linkTo({ tab: "", function: name, granularity: "" })),
  });
  const element = html("div", { class: "card flush functions" }, table.element);
  return {
    title: "Hotspots",
    async load(state) {
      // A diff comes with its causes first.
      const [name, usual, other] = isComparing(state) ? ["diff", "", "paths"] : ["top", "self", "_change"];
      const order = state.order.endsWith(other) ? usual : state.order || usual;
      // Sorting by another column needs all the rows, not only the server's first ones.
      const limit = order === usual ? MAX_ROWS : 0;
      const answer = await ask(name, { ...windowQuery(state), ...baseQuery(state), limit });
      return { ...answer, order, etag: answer.etag + order };
    },
    draw(answer) {
      table.show(hotspotColumns(answer), answer.rows, answer.order);
      return element;
    },
  };
}

/** @param {string} condition */
function keyOf(condition) {
  return condition.split(/[=!]/)[0].trim();
}

/** @param {ExplorerState} state */
async function loadCategories(state) {
  const query = windowQuery(state);
  const replaced = state.base_where.map(keyOf);
  const where = [...state.where.filter((it) => !replaced.includes(keyOf(it))), ...state.base_where];
  const period = state.base_from || state.base_to ? { from: state.base_from, to: state.base_to || query.from } : {};
  const [answer, history, before] = await Promise.all([
    ask("categories", query),
    ask("timeline", { ...query, categories: true }),
    isComparing(state) && ask("categories", { ...query, ...period, where }),
  ]);
  const etag = answer.etag + history.etag + before?.etag;
  return { ...answer, history, before: before?.rows, base_profiles: before?.profiles, etag };
}

/** @param {any} answer */
function drawCategories({ rows, unit, history, before }) {
  const tiles = rows.map((/** @type {any} */ { category, value, share }, /** @type {number} */ at) => {
    const was = before && (before[at]?.share ?? null);
    const change = typeof was === "number" && share !== null && `, ${points(share - was)} from ${percent(was)}`;
    return html(
      "div",
      { class: "card", style: `--tint:${colorOfCategory(at)};--part:${Math.max(0, share)}` },
      html("h3", {}, swatch(colorOfCategory(at)), category),
      html("b", {}, percent(share)),
      html("small", {}, quantity(value, unit), change),
      html("i", { class: "gauge" }),
    );
  });
  const label = "Shares over the window";
  const chart = timeChart(categoryTimeline(history, "share"), { label, stacked: true });
  const trend = html("div", { class: "card" }, html("h3", {}, label), chart);
  return html("div", { class: "categories" }, html("div", { class: "tiles" }, ...tiles), trend);
}

/** @param {any} answer */
function drawLines({ rows }) {
  const lines = rows.length ? lineHeat(rows) : html("p", { class: "empty" }, "No samples here have line numbers.");
  return html("div", { class: "card flush" }, lines);
}

/** @param {ExplorerState} state */
async function loadRegressions(state) {
  const answer = await ask("regress", spanQuery(state));
  await chartFindings(answer.rows.slice(0, MAX_CHARTS), spanQuery(state));
  return answer;
}

/** @param {any} answer */
function drawRegressions({ rows, verdict, reason }) {
  const heading = verdict === "ok" ? "No regressions" : "It cannot tell yet";
  const sign = html("i", {}, verdict === "ok" ? "✓" : "?");
  const words = html("div", {}, html("h3", {}, heading), html("p", {}, reason === heading.toLowerCase() ? "" : reason));
  if (!rows.length) return html("div", { class: `verdict ${verdict}` }, sign, words);
  const evidence = (/** @type {import("./findings.js").Finding} */ it) => {
    const base = { base_from: it.from, base_to: it.time, base_where: "" };
    const selection = { service: it.service, function: it.function ?? "", granularity: "" };
    return linkTo({ tab: "", ...selection, from: it.time, to: it.to, ...base });
  };
  return findingList(rows, evidence, true);
}

/**
 * @param {ExplorerChange} change
 * @returns {Record<string, Panel>}
 */
export function reportPanels(change) {
  return {
    hotspots: hotspotsPanel(change),
    categories: { title: "Categories", load: loadCategories, draw: drawCategories },
    lines: {
      title: "Line heat",
      load: (state) => ask("heatmap", { ...windowQuery(state), sort: "self", limit: MAX_LINES }),
      draw: drawLines,
      caveat: (state) => (isComparing(state) ? "line heat shows no comparison, and leaves the base out" : ""),
    },
    regressions: {
      title: "Regressions",
      load: loadRegressions,
      draw: drawRegressions,
      caveat: ({ from, to }) => (from || to ? "regressions are searched in the whole timeline, not in the window" : ""),
      wholeSpan: true,
    },
  };
}
