// The explorer's tabs for hotspots, categories and line heat: what each asks the server, and how it shows the answer.

import { colorOfCategory, timeChart } from "./chart.js";
import { changeBadge } from "./comparison.js";
import { badge, card, flushCard, html, liveLink, NEUTRAL, swatch } from "./dom.js";
import { ask } from "./explorer_api.js";
import { askTimeline, categoryTimeline } from "./explorer_history.js";
import { chosenFunction, isComparing, linkTo, viewQuery } from "./explorer_state.js";
import { exact, hasCategories, percent, points, quantity, shortName, signed } from "./format.js";
import { lineHeat } from "./line_heat.js";
import { matcher } from "./search.js";
import { amountColumn, Table } from "./table.js";

/** @typedef {import("./explorer_state.js").ExplorerState} ExplorerState */
/** @typedef {import("./explorer_state.js").ExplorerChange} ExplorerChange */
/** @typedef {import("./table.js").Column<any>} AnyColumn */

/** @typedef {{revision: number, ticks: number}} Seen counters that rise when data must be fetched again */

/**
 * @typedef {object} Panel
 * @property {string} title
 * @property {(state: ExplorerState, seen: Seen) => Promise<any>} load gives a report's shared fields, and its own
 * @property {(answer: any) => HTMLElement} draw
 * @property {(element: HTMLElement) => void} [placed] called once what it drew is on the page
 * @property {(state: ExplorerState, seen: Seen) => unknown} [inputs] it loads again when these change; by default, any
 * @property {(state: ExplorerState) => string} [caveat] what it leaves out of the choices that the page shows
 */

const MAX_ROWS = 1000;
const MAX_LINES = 80;
// Lines of source on each side of those with samples, if the server has a repository.
export const SOURCE_CONTEXT = 2;
const BUILT_IN_CATEGORIES = ["cpu", "lock", "io", "sleep", "gc"];

/**
 * The comparison that the page shows, with its causes first.
 * @param {ExplorerState} state
 */
export function askDiff(state) {
  return ask("diff", { ...viewQuery(state), limit: MAX_ROWS });
}

/**
 * @param {"self" | "total"} of
 * @param {any} answer of `diff`
 * @returns {AnyColumn}
 */
function changeColumn(of, { measure, unit }) {
  const text = (/** @type {number} */ it) => (measure === "share" ? points(it) : signed(it, unit));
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
    const change = {
      name: "cause",
      heading: "Change",
      cell: (/** @type {any} */ row) => {
        const mark = changeBadge(row, answer.suspects);
        return row.cause === "regression"
          ? liveLink(() => linkTo({ tab: "regressions", finding: row.name }), {}, mark)
          : mark;
      },
    };
    return [name, change, self, changeColumn("self", answer), total, changeColumn("total", answer)];
  }
  const kind = (/** @type {any} */ row) => {
    const position = BUILT_IN_CATEGORIES.indexOf(row.kind);
    return row.kind && badge(row.kind, position < 0 ? NEUTRAL : colorOfCategory(position));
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
  const input = (/** @type {any} */ event) => change({ find: event.target.value }, "replace");
  const search = html("input", { type: "search", placeholder: "Search all functions", "aria-label": "Search", input });
  const element = html(
    "div",
    { class: "card flush functions" },
    html("div", { class: "toolbar" }, search),
    table.element,
  );
  /** @type {{key: string, answer?: any}} typing filters the same answer again */
  let last = { key: "" };
  return {
    title: "Hotspots",
    async load(state, seen) {
      // A diff comes with its causes first.
      const [name, usual, other] = isComparing(state) ? ["diff", "", "paths"] : ["top", "self", "_change"];
      const order = state.order.endsWith(other) ? usual : state.order || usual;
      // Searching, and sorting by another column, need all the rows and not only the server's first ones.
      const query = { ...viewQuery(state), limit: order === usual && !state.find ? MAX_ROWS : 0 };
      const key = JSON.stringify([query, seen]);
      if (key !== last.key) last = { key, answer: await ask(name, query) };
      const { answer } = last;
      const rows = state.find ? answer.rows.filter(matcher(state.find)) : answer.rows;
      return { ...answer, rows, order, find: state.find, etag: answer.etag + order + state.find };
    },
    draw(answer) {
      if (document.activeElement !== search) search.value = answer.find;
      table.show(hotspotColumns(answer), answer.rows, answer.order);
      return element;
    },
  };
}

/** @param {ExplorerState} state */
async function loadCategories(state) {
  const query = viewQuery(state);
  // A timeline knows nothing of a base, and so could show other profiles than the comparison has.
  const [answer, history] = await Promise.all([
    ask("categories", query),
    isComparing(state) ? null : askTimeline({ ...query, categories: true }),
  ]);
  return { ...answer, history, etag: answer.etag + history?.etag };
}

/**
 * @param {any} row of `categories`
 * @param {number} at
 * @param {string} unit
 */
function categoryTile({ category, value, share, base_value, base_share, share_change, value_change }, at, unit) {
  const change =
    typeof value_change === "number"
      ? `, ${signed(value_change, unit)} from ${quantity(base_value, unit)}`
      : typeof share_change === "number" && `, ${points(share_change)} from ${percent(base_share)}`;
  const gauge = (/** @type {number} */ part, /** @type {string} */ side) =>
    html("i", { class: `gauge ${side}`, style: `--part:${Math.max(0, part)}` });
  return html(
    "div",
    { class: "card", style: `--tint:${colorOfCategory(at)}` },
    html("h3", {}, swatch(colorOfCategory(at)), category),
    html("b", {}, percent(share)),
    html("small", {}, quantity(value, unit), change),
    gauge(share, ""),
    typeof base_share === "number" && gauge(base_share, "base"),
  );
}

/** @param {any} answer */
function drawCategories({ rows, unit, history }) {
  const tiles = rows.map((/** @type {any} */ row, /** @type {number} */ at) => categoryTile(row, at, unit));
  const label = "Shares over the window";
  const chart = history && timeChart(categoryTimeline(history, "share"), { label, stacked: true });
  const below = chart ? card(html("h3", {}, label), chart) : html("small", {}, "The grey bars are the base.");
  return html("div", { class: "categories" }, html("div", { class: "tiles" }, ...tiles), below);
}

/** @param {ExplorerState} state */
async function loadLines(state) {
  const chosen = chosenFunction();
  const answer = await ask("heatmap", {
    ...viewQuery(state),
    function: chosen,
    sort: chosen ? "total" : "self",
    limit: MAX_LINES,
    context: SOURCE_CONTEXT,
  });
  return { ...answer, chosen, etag: answer.etag + chosen };
}

/** @param {any} answer */
function drawLines(answer) {
  const { chosen } = answer;
  const all = html(
    "button",
    { class: "link", click: () => location.assign(linkTo({ function: "" })) },
    "All functions",
  );
  const heading = chosen
    ? [html("h3", {}, "The lines of ", shortName(chosen)), all]
    : [
        html("h3", {}, "The hottest lines"),
        html("small", {}, "Choose a function in the graph or the hotspots to see its own."),
      ];
  return flushCard(html("header", { class: "toolbar" }, ...heading), lineHeat(answer, Boolean(chosen)));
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
      load: loadLines,
      draw: drawLines,
      inputs: (state, seen) => [viewQuery(state), chosenFunction(), seen],
    },
  };
}
