// The hottest source lines, by file: alone, or before and after a change.

import { html } from "./dom.js";
import { percent, points, quantity, shortName, signed } from "./format.js";

/**
 * @typedef {object} HeatRow a row of `profdb heatmap`
 * @property {string} file
 * @property {number | null} line null if only the base has it
 * @property {string | null} function
 * @property {number | null} self_share
 * @property {number | null} total
 * @property {number | null} total_share
 * @property {string | null} source
 * @property {number | null} [base_line] these only with a base
 * @property {number | null} [base_total]
 * @property {number | null} [base_total_share]
 * @property {number | null} [change]
 */

/** @typedef {{rows: HeatRow[], unit: string, warnings: string[], measure?: string, base_profiles?: number}} Heat */

/**
 * @typedef {object} HeatLook
 * @property {[string, (row: HeatRow) => string][]} columns each heading and its figure
 * @property {(row: HeatRow) => number} weight which sets a line's colour
 */

/**
 * @param {Heat} heat
 * @param {boolean} ofFunction a function's lines include its calls, which have no self value
 * @returns {HeatLook}
 */
function heatLook({ base_profiles, measure, unit }, ofFunction) {
  const share = (/** @type {number | null | undefined} */ it) => (it ? percent(it) : "");
  const value = (/** @type {number | null | undefined} */ it) => (it ? quantity(it, unit) : "");
  if (!base_profiles) {
    return {
      columns: [
        ["Self", (row) => share(row.self_share)],
        ["Total", (row) => share(row.total_share)],
      ],
      weight: (row) => Math.abs((ofFunction ? row.total_share : row.self_share) ?? 0),
    };
  }
  const byShare = measure === "share";
  return {
    columns: [
      ["Before", (row) => (byShare ? share(row.base_total_share) : value(row.base_total))],
      ["After", (row) => (byShare ? share(row.total_share) : value(row.total))],
      ["Change", ({ change }) => (!change ? "" : byShare ? points(change) : signed(change, unit))],
    ],
    weight: (row) => row.change ?? 0,
  };
}

/** @param {HeatRow} row */
function placeOf(row) {
  return row.line ?? row.base_line ?? 0;
}

/**
 * @param {HeatRow} row
 * @param {HeatRow | undefined} above
 * @param {HeatLook} look
 * @param {number} hottest
 */
function heatLine(row, above, { columns, weight }, hottest) {
  const follows = above && (row.source === null || !row.line || !above.line || row.line <= above.line + 1);
  const moved = row.base_line && row.base_line !== row.line && `It was line ${row.base_line} before`;
  const cells = [
    ...columns.map(([, figure]) => html("td", { class: "share" }, figure(row))),
    html("td", { class: "number", title: moved }, html(row.line ? "span" : "del", {}, String(placeOf(row)))),
    html("td", { class: "text", title: row.function }, row.source ?? html("small", {}, shortName(row.function ?? ""))),
  ];
  const style = `--heat:${Math.sqrt(Math.abs(weight(row)) / hottest) || 0}`;
  const classes = [above && !follows && "apart", weight(row) < 0 && "cooler"].filter(Boolean).join(" ");
  return html("tr", { class: classes, style }, ...cells);
}

/**
 * @param {string} file
 * @param {string[]} headings of the figures that come before each line's number and text
 * @param {HTMLElement[]} rows
 */
export function fileListing(file, headings, rows) {
  const figures = headings.map((text) => html("th", { class: "share" }, text));
  const header = html("tr", {}, ...figures, html("th", { class: "number" }, "Line"), html("th", { class: "text" }));
  return html("div", { class: "file" }, html("h4", {}, file), html("table", {}, header, ...rows));
}

/**
 * @param {Heat} heat
 * @param {boolean} ofFunction
 */
export function lineHeat(heat, ofFunction) {
  const { rows } = heat;
  if (!rows.length) {
    return html("p", { class: "empty" }, `No samples ${ofFunction ? "of this function" : "here"} have line numbers.`);
  }
  const look = heatLook(heat, ofFunction);
  /** @type {Map<string, HeatRow[]>} */
  const files = new Map();
  for (const row of rows) files.set(row.file, [...(files.get(row.file) ?? []), row]);
  const weight = (/** @type {HeatRow[]} */ lines) => lines.reduce((sum, row) => sum + Math.abs(look.weight(row)), 0);
  const hasSource = (/** @type {HeatRow[]} */ lines) => lines.some((row) => row.source !== null);
  const hottest = Math.max(...rows.map((row) => Math.abs(look.weight(row))));
  const groups = [...files]
    .sort((a, b) => Number(hasSource(b[1])) - Number(hasSource(a[1])) || weight(b[1]) - weight(a[1]))
    .map(([file, lines]) => {
      // A listing of source comes in its own order.
      if (!hasSource(lines)) lines.sort((a, b) => placeOf(a) - placeOf(b));
      const headings = look.columns.map(([text]) => text);
      const body = lines.map((row, at) => heatLine(row, lines[at - 1], look, hottest));
      return fileListing(file, headings, body);
    });
  return html("div", { class: hasSource(rows) || ofFunction ? "lines" : "lines brief" }, ...groups);
}
