// The hottest source lines, by file.

import { html } from "./dom.js";
import { percent, shortName } from "./format.js";

/**
 * @typedef {object} HeatRow a row of `profdb heatmap`
 * @property {string} file
 * @property {number} line
 * @property {string | null} function
 * @property {number | null} self_share
 * @property {number | null} total_share
 * @property {string | null} source
 */

/**
 * @param {HeatRow} row
 * @param {HeatRow | undefined} above
 * @param {number} hottest
 */
function heatLine(row, above, hottest) {
  const follows = above && (row.source === null || row.line <= above.line + 1);
  const cells = [
    html("td", { class: "share" }, row.self_share ? percent(row.self_share) : ""),
    html("td", { class: "share" }, row.total_share ? percent(row.total_share) : ""),
    html("td", { class: "number" }, String(row.line ?? "")),
    html("td", { class: "text", title: row.function }, row.source ?? shortName(row.function ?? "")),
  ];
  const style = `--heat:${Math.sqrt(Math.abs(row.self_share ?? 0) / hottest) || 0}`;
  return html("tr", { class: above && !follows && "apart", style }, ...cells);
}

/** @param {HeatRow[]} rows */
export function lineHeat(rows) {
  /** @type {Map<string, HeatRow[]>} */
  const files = new Map();
  for (const row of rows) files.set(row.file, [...(files.get(row.file) ?? []), row]);
  const weight = (/** @type {HeatRow[]} */ lines) => lines.reduce((sum, row) => sum + (row.self_share ?? 0), 0);
  const hasSource = (/** @type {HeatRow[]} */ lines) => lines.some((row) => row.source !== null);
  const hottest = Math.max(...rows.map((row) => Math.abs(row.self_share ?? 0)));
  const groups = [...files]
    .sort((a, b) => Number(hasSource(b[1])) - Number(hasSource(a[1])) || weight(b[1]) - weight(a[1]))
    .map(([file, lines]) => {
      lines.sort((a, b) => a.line - b.line);
      const headings = ["Self", "Total", "Line"].map((text) => html("th", {}, text));
      const header = html("tr", {}, ...headings, html("th", { class: "text", title: file }, html("bdi", {}, file)));
      return html("table", {}, header, ...lines.map((row, at) => heatLine(row, lines[at - 1], hottest)));
    });
  return html("div", { class: hasSource(rows) ? "lines" : "lines brief" }, ...groups);
}
