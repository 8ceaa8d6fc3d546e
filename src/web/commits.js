// What git says of a finding: the commits between its two versions, and the lines that they changed.

import { badge, CAUTION, flushCard, html, MORE, NEUTRAL } from "./dom.js";
import { exact, percent, shortName } from "./format.js";
import { fileListing } from "./line_heat.js";

/** @typedef {{hash: string, subject: string, touches: string | null, function: string | null}} Commit */

/**
 * @typedef {object} ChangedLine
 * @property {string} file
 * @property {"added" | "removed" | null} change
 * @property {number | null} base_line
 * @property {number | null} line
 * @property {string | null} source
 * @property {string | null} commit
 * @property {number | null} share_before
 * @property {number | null} share_after
 */

const SHORT_HASH = 10;

/** @param {Commit} commit */
function touchBadge({ touches, function: name }) {
  if (touches === "function") return badge("changes the function", MORE);
  if (touches === "file") return badge("changes its file", NEUTRAL);
  return touches && badge(`changes its ${touches === "path" ? "caller" : touches} ${shortName(name ?? "")}`, CAUTION);
}

/**
 * @param {Commit[]} commits
 * @param {number} count how many there are in all
 */
export function commitList(commits, count) {
  const rows = commits.map((commit) =>
    html(
      "li",
      {},
      html("code", { title: commit.hash }, commit.hash.slice(0, SHORT_HASH)),
      html("span", {}, commit.subject),
      touchBadge(commit),
    ),
  );
  const rest = count > commits.length && html("li", {}, html("small", {}, `and ${exact(count - commits.length)} more`));
  const none = !commits.length && html("li", {}, "No commit lies between the two versions.");
  return html("ol", { class: "card commits" }, ...rows, rest, none);
}

/** @param {ChangedLine} row */
function changedLine({ change, base_line, line, source, commit, share_before, share_after }) {
  const sign = change === "added" ? "+" : change === "removed" ? "−" : " ";
  return html(
    "tr",
    { class: change, title: commit?.slice(0, SHORT_HASH) },
    ...[share_before, share_after].map((share) => html("td", { class: "share" }, share ? percent(share) : "")),
    html("td", { class: "number" }, String(line ?? base_line ?? "")),
    html("td", { class: "text" }, `${sign} ${source ?? ""}`),
  );
}

/** @param {ChangedLine[]} lines */
export function changedLines(lines) {
  const files = [...new Set(lines.map((it) => it.file))].map((file) =>
    fileListing(file, ["Before", "After"], lines.filter((it) => it.file === file).map(changedLine)),
  );
  return flushCard(html("div", { class: "lines" }, ...files));
}
