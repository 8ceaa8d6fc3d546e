// The list of regressions, each of which opens to show its evidence.

import { timeChart, valueText } from "./chart.js";
import { badge, html } from "./dom.js";
import { counted, exact, minute, percent, period, quantity, shortName } from "./format.js";
import { figures } from "./tooltip.js";

/**
 * @typedef {object} Finding a row of `profdb regress`, with its chart
 * @property {string} id
 * @property {string} service
 * @property {string} metric
 * @property {string | null} function
 * @property {string} change
 * @property {string} time
 * @property {string} earliest
 * @property {string} latest
 * @property {string} from
 * @property {string} to
 * @property {string | null} version
 * @property {string | null} last_good_version
 * @property {boolean} deploy
 * @property {string} measure
 * @property {number} before
 * @property {number} after
 * @property {number | null} ratio of the costs at equal load
 * @property {number | null} cost
 * @property {number} cost_before
 * @property {number} cost_after
 * @property {number | null} growth_per_hour of a leak
 * @property {string} unit
 * @property {number} confidence
 * @property {number} profiles_before
 * @property {number} profiles_after
 * @property {string | null} part
 * @property {string | null} callee
 * @property {string[] | null} path
 * @property {string | null} command
 * @property {boolean} known
 * @property {import("./chart.js").Timeline | null} chart
 */

const MAX_INITIAL_FINDINGS = 6;
const MAX_PATH_NAMES = 7;

/**
 * A ratio of costs, as the command line writes it.
 * @param {number | null} ratio
 */
function ratioText(ratio) {
  if (!ratio) return ratio === 0 ? "gone" : "new";
  return `×${ratio >= 100 ? Math.round(ratio) : Number(ratio.toPrecision(ratio >= 1 ? 3 : 2))}`;
}

/**
 * @param {Finding} finding
 * @param {boolean} sparkline
 */
function findingChart(finding, sparkline) {
  const { chart, time, from, to } = finding;
  if (!chart) return html("span");
  const text = finding.change === "growth" ? "growth begins" : (finding.deploy && finding.version) || minute(time);
  // For a call, the chart shows the caller's whole total, so the finding's levels do not belong on it.
  const hasLevels = !sparkline && finding.change !== "growth" && finding.part !== "call";
  const levels = [
    { from, to: time, value: finding.before },
    { from: time, to, value: finding.after },
  ];
  const label = `The cost of ${finding.function ?? finding.service} over time`;
  return timeChart(chart, {
    label,
    sparkline,
    marks: [{ time, text, kind: "change" }],
    levels: hasLevels ? levels : [],
  });
}

/** @param {Finding} finding */
function evidence(finding) {
  const { part, callee, path, command, confidence, earliest, latest } = finding;
  const parts = { self: "Its own code", total: "It and what it calls", call: `Its call of ${callee}` };
  const lastNames = path && path.length > MAX_PATH_NAMES + 1 ? ["…", ...path.slice(-MAX_PATH_NAMES)] : (path ?? []);
  const steps = lastNames.map((name) => html("li", { title: name }, shortName(name)));
  const words = command?.split(" ").flatMap((word) => [html("span", {}, word), " "]) ?? [];
  const facts = figures([
    finding.function !== null && ["Function", finding.function],
    part !== null && ["What grew", parts[/** @type {keyof typeof parts} */ (part)]],
    ["Began", period(earliest, latest)],
    finding.deploy && [
      "Versions",
      `${finding.last_good_version} was the last good one, ${finding.version} the first bad`,
    ],
    ["Confidence", confidence > 0.9999 ? "over 99.99%" : percent(confidence)],
    ["Evidence", `${counted(finding.profiles_before, "profile")} before, ${exact(finding.profiles_after)} after`],
    steps.length > 0 && ["Call path", html("ol", { class: "path" }, ...steps)],
    command !== null && ["See it with", html("code", { class: "command" }, ...words)],
  ]);
  return html("div", { class: "evidence" }, findingChart(finding, false), facts);
}

/**
 * @param {Finding} finding
 * @param {string | undefined} link to the function in its service's page
 * @param {boolean} open
 */
function findingRow(finding, link, open) {
  const { cost_before, cost_after, growth_per_hour, unit, version } = finding;
  const cost = growth_per_hour ?? finding.cost;
  const name = finding.function ? shortName(finding.function) : "The whole service";
  const when = `since ${minute(finding.time)}${version ? `, ${finding.deploy ? "with" : "during"} ${version}` : ""}`;
  const levels = [cost_before, cost_after].map((value) => valueText(value, unit));
  const place = `${finding.service} · ${finding.metric.split(":")[1]}`;
  const summary = html(
    "summary",
    {},
    html(
      "div",
      { class: "what" },
      html("h3", {}, html("span", {}, name), finding.change === "growth" && badge("keeps growing", "#e8490f")),
      html("small", {}, link ? html("a", { href: link }, place) : place, ` · ${when}`),
    ),
    html(
      "div",
      { class: "figure", title: "What it adds to one instance, at equal load" },
      cost !== null && html("b", { class: "more" }, `+${quantity(cost, unit)}`),
      cost !== null && html("small", {}, growth_per_hour ? "an hour" : "added"),
    ),
    html(
      "div",
      { class: "figure cost", title: "Its cost before and after, at equal load" },
      html("b", {}, ratioText(finding.ratio)),
      html("small", {}, levels.join(" → ")),
    ),
    findingChart(finding, true),
  );
  return html("details", { class: "finding", open }, summary, evidence(finding));
}

/**
 * @param {Finding[]} findings
 * @param {(finding: Finding) => string | undefined} linkOf
 * @param {boolean} openFirst
 */
export function findingList(findings, linkOf, openFirst) {
  const rows = findings.map((finding, at) => findingRow(finding, linkOf(finding), openFirst && at === 0));
  const shown = rows.length > MAX_INITIAL_FINDINGS + 1 ? MAX_INITIAL_FINDINGS : rows.length;
  const click = (/** @type {any} */ event) => event.target.replaceWith(...rows.slice(shown));
  const more = shown < rows.length && html("button", { class: "link rest", click }, `Show ${rows.length - shown} more`);
  return html("div", { class: "card flush" }, ...rows.slice(0, shown), more);
}
