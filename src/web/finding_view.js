// One finding, from its chart to its lines and commits. The report and the explorer both show it.

import { changedLines, commitList } from "./commits.js";
import { sideList } from "./comparison.js";
import { changeCell, changeOf } from "./describe.js";
import { card, fill, flushCard, html, section } from "./dom.js";
import { findingChart, findingFigures } from "./findings.js";
import { percent, period, quantity, shortName } from "./format.js";
import { lineHeat } from "./line_heat.js";
import { warningList } from "./page.js";
import { Table } from "./table.js";
import { figures } from "./tooltip.js";
import { Viewer } from "./viewer.js";

/** @typedef {import("./findings.js").Finding} Finding */
/** @typedef {import("./model.js").Model} Model */

/**
 * @typedef {object} Evidence
 * @property {Finding | null} finding null for a function of a comparison that the user chose
 * @property {import("./model.js").FlameData} flame of the two sides, in the format `function`
 * @property {import("./line_heat.js").Heat} heat
 */

/** @typedef {{name: string, before: import("./format.js").Amount | undefined, after: import("./format.js").Amount}} Part */

const MAX_PATH_NAMES = 7;
const RELATIVES_SHOWN = 5;

/** @param {Finding} finding */
function findingSummary(finding) {
  const { part, callee, path, command, confidence, earliest, latest } = finding;
  const parts = { self: "Its own code", total: "It and what it calls", call: `Its call of ${callee}` };
  const lastNames = path && path.length > MAX_PATH_NAMES + 1 ? ["…", ...path.slice(-MAX_PATH_NAMES)] : (path ?? []);
  const steps = lastNames.map((name) => html("li", { title: name }, shortName(name)));
  const words = command?.split(" ").flatMap((word) => [html("span", {}, word), " "]) ?? [];
  const headline = findingFigures(finding).map(([value, note], at) =>
    html("p", {}, html("b", { class: !at && "more" }, value), html("small", {}, note)),
  );
  const facts = figures([
    finding.function !== null && ["Function", finding.function],
    finding.function !== null && ["What grew", parts[/** @type {keyof typeof parts} */ (part)]],
    earliest !== null && latest !== null && ["Began", period(earliest, latest)],
    finding.deploy && [
      "Versions",
      `${finding.last_good_version} was the last good one, ${finding.version} the first bad`,
    ],
    ["Confidence", confidence > 0.9999 ? "over 99.99%" : percent(confidence)],
    steps.length > 0 && ["Call path", html("ol", { class: "path" }, ...steps)],
    command !== null && ["See it with", html("code", { class: "command" }, ...words)],
  ]);
  const overview = html("div", {}, html("div", { class: "headline" }, ...headline), findingChart(finding, false));
  return html("div", { class: "card evidence" }, overview, facts);
}

/**
 * @param {Model} model
 * @param {string} heading
 * @param {Part[]} parts
 * @param {((part: Part) => void) | null} choose null keeps the parts in their order
 */
function partTable({ data, symbols: [all] }, heading, parts, choose) {
  const change = (/** @type {Part} */ it) => changeOf(data, it.before, it.after, all);
  /**
   * @param {"before" | "after"} name
   * @param {string} title
   * @param {unknown} whole
   * @returns {import("./table.js").Column<Part>}
   */
  const side = (name, title, whole) => ({
    name,
    heading: title,
    cell: (it) => (data.base?.by_share ? percent(Number(it[name]) / Number(whole)) : quantity(it[name], data.unit)),
  });
  /** @type {import("./table.js").Column<Part>[]} */
  const columns = [
    { name: "name", heading, cell: ({ name }) => html("span", { title: name }, shortName(name)) },
    side("before", "Before", all.base_total),
    side("after", "After", all.total),
    { name: "change", heading: "Change", cell: (it) => changeCell(change(it)) },
  ];
  const table = new Table({ sort: () => {}, choose: choose ?? (() => {}) }, RELATIVES_SHOWN);
  const size = (/** @type {Part} */ it) => Math.abs(change(it).amount);
  table.show(columns, choose ? parts.toSorted((a, b) => size(b) - size(a)) : parts, "");
  table.element.setAttribute("aria-label", heading);
  return parts.length > 0 && table.element;
}

export class FindingView {
  /** @param {import("./tree_source.js").FetchView} [fetchView] */
  constructor(fetchView) {
    this.viewer = new Viewer({
      fetchView,
      graphOnly: true,
      prefix: "finding.",
      start: { function: "", heaviest: true },
    });
    this.element = html("div", { class: "finding-view" });
  }

  /** @param {Evidence} evidence */
  show({ finding, flame, heat }) {
    const { viewer } = this;
    const name = flame.start.function;
    viewer.options.subject = name || undefined;
    viewer.setData(flame);
    const sides = ["Before", "After"];
    const hint = heat.rows.length > 0 && heat.rows.every((row) => row.source === null);
    const lines = flushCard(
      "base_profiles" in heat && sideList(heat, sides),
      lineHeat(heat, Boolean(name)),
      hint && html("p", { class: "hint" }, "To see the code here, run profdb with --repo and your clone."),
    );
    const { commits, commit_count, changed_lines } = finding ?? {};
    fill(
      this.element,
      finding && findingSummary(finding),
      warningList(flame.warnings),
      section("Graph", sideList(flame, sides), viewer.element),
      html(
        "div",
        { class: "pair" },
        section(
          "Lines",
          "Each line with all that it calls.",
          lines,
          warningList(heat.warnings.filter((it) => !flame.warnings.includes(it))),
        ),
        section(name ? "Callers and callees" : "Functions", "The largest change first.", this.relatives(name)),
      ),
      commits &&
        html(
          "div",
          { class: "pair" },
          changed_lines?.length ? section("Changed lines", "", changedLines(changed_lines)) : null,
          section("Commits", "The likeliest first.", commitList(commits, commit_count ?? 0)),
        ),
    );
  }

  /** @param {string} name of the function, or "" for the whole service */
  relatives(name) {
    const { viewer } = this;
    const model = viewer.source?.model;
    if (!model?.data.base) return card(html("p", { class: "empty" }, "There is nothing to compare."));
    const show = (/** @type {Partial<import("./viewer.js").ViewerState>} */ changes) => {
      viewer.change(changes);
      viewer.element.scrollIntoView({ block: "nearest" });
    };
    const own = name ? model.symbols.slice(1).find((it) => it.name === name) : model.symbols[0];
    const sums = [
      { name: "Total", before: own?.base_total, after: own?.total ?? NaN },
      ...(name ? [{ name: "Self", before: own?.base_self, after: own?.self ?? NaN }] : []),
    ];
    const tables = [partTable(model, name ? "The function" : "The service", sums, null)];
    for (const invert of name ? [true, false] : []) {
      const boxes = model.tree({ invert, function: name }, "total")?.root.children ?? [];
      const parts = boxes.map(({ symbol, values }) => ({
        name: symbol.name,
        before: values.base_total,
        after: values.total,
      }));
      tables.push(
        partTable(model, invert ? "Called by" : "Calls", parts, (it) =>
          show({ whole: false, invert, zoom: [it.name] }),
        ),
      );
    }
    const selves = name
      ? []
      : model.symbols.slice(1).map((it) => ({ name: it.name, before: it.base_self, after: it.self }));
    tables.push(partTable(model, "Own code of", selves, (it) => show({ search: it.name })));
    return html("div", { class: "card flush parts" }, ...tables);
  }
}
