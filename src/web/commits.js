// What git says of a finding: the commits between its two versions, and the lines that they changed.

import { badge, html } from "./dom.js";
import { exact, percent, shortName } from "./format.js";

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
  if (touches === "function") return badge("changes the function", "#e8490f");
  if (touches === "file") return badge("changes its file", "#9aa3af");
  return touches && badge(`changes its ${touches === "path" ? "caller" : touches} ${shortName(name ?? "")}`, "#f0a81c");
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
  const files = [...new Set(lines.map((it) => it.file))].map((file) => {
    const headings = ["Before", "After"].map((text) => html("th", { class: "share" }, text));
    const header = html("tr", {}, ...headings, html("th", { class: "number" }, "Line"), html("th", { class: "text" }));
    const rows = lines.filter((it) => it.file === file).map(changedLine);
    return html("div", { class: "file" }, html("h4", {}, file), html("table", {}, header, ...rows));
  });
  return html("div", { class: "card flush" }, html("div", { class: "lines" }, ...files));
}
