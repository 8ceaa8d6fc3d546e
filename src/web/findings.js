// The list of regressions, each of which leads to its own view.

import { timeChart, valueText } from "./chart.js";
import { badge, factList, flushCard, html, liveLink, MORE, NEUTRAL } from "./dom.js";
import { minute, ratioText, shortName, signed } from "./format.js";

/**
 * @typedef {object} Finding a row of `profdb regress`, with its chart
 * @property {string} id
 * @property {string} service
 * @property {string} metric
 * @property {string | null} function
 * @property {string} change
 * @property {string} time
 * @property {string | null} earliest these four are null in a history that a label orders
 * @property {string | null} latest
 * @property {string | null} from
 * @property {string | null} to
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
 * @property {string | null} part
 * @property {string | null} callee
 * @property {string[] | null} path
 * @property {string | null} command
 * @property {Record<"diff" | "heatmap", import("./explorer_api.js").Query>} queries
 * @property {import("./commits.js").Commit[] | null} [commits]
 * @property {number | null} [commit_count]
 * @property {import("./commits.js").ChangedLine[] | null} [changed_lines]
 * @property {boolean} known
 * @property {string} [page] in a report, its own file
 * @property {string | null} rank
 * @property {import("./chart.js").Timeline | null} chart
 */

/**
 * @param {Finding} finding
 * @param {boolean} sparkline
 */
export function findingChart(finding, sparkline) {
  const { chart, time, from, to } = finding;
  if (!chart) return html("span");
  const text = finding.change === "growth" ? "growth begins" : (finding.deploy && finding.version) || minute(time);
  // For a call, the chart shows the caller's whole total, so the finding's levels do not belong on it.
  const hasLevels = !sparkline && finding.change !== "growth" && finding.part !== "call" && from && to;
  const levels = hasLevels
    ? [
        { from, to: time, value: finding.before },
        { from: time, to, value: finding.after },
      ]
    : [];
  const label = `The cost of ${finding.function ?? finding.service} over time`;
  return timeChart(chart, {
    label,
    sparkline,
    marks: [{ time, text, kind: "change", rank: finding.rank }],
    levels,
  });
}

/** @param {string | null} name of a function */
export function findingTitle(name) {
  return name ? shortName(name) : "The whole service";
}

/**
 * Where and since when, in parts that wrap and are never cut.
 * @param {Finding} finding
 */
export function findingFacts({ service, metric, time, version, deploy }) {
  return [
    `${service} · ${metric.split(":")[1]}`,
    `since ${minute(time)}`,
    version && html("span", { class: "version" }, deploy ? "with " : "during ", html("b", {}, version)),
  ];
}

/**
 * What it adds and its ratio, each with a note.
 * @param {Finding} finding
 */
export function findingFigures({ cost, cost_before, cost_after, growth_per_hour, ratio, unit }) {
  const [before, after] = [cost_before, cost_after].map((value) => valueText(value, unit));
  const sharedUnit = before.replace(/^\S+/, "") === after.replace(/^\S+/, "");
  return [
    [signed(growth_per_hour ?? cost, unit), growth_per_hour ? "an hour" : "added"],
    [ratioText(ratio), `${sharedUnit ? before.split(" ")[0] : before} → ${after}`],
  ];
}

/**
 * @typedef {object} FindingRow
 * @property {() => string} link
 * @property {import("./dom.js").Child[]} title
 * @property {import("./dom.js").Child[]} facts
 * @property {string[][]} figures
 * @property {import("./dom.js").Child} [chart]
 */

/** @param {FindingRow} row */
export function findingRow({ link, title, facts, figures, chart }) {
  const amounts = figures.map(([value, note], at) =>
    html("div", { class: "figure" }, html("b", { class: !at && "more" }, value), html("small", {}, note)),
  );
  const what = html("div", { class: "what" }, html("h3", {}, ...title), factList(facts));
  return liveLink(link, { class: "finding" }, what, ...amounts, chart || html("span"));
}

/**
 * @param {Finding[]} findings
 * @param {(finding: Finding) => string} linkOf
 */
export function findingList(findings, linkOf) {
  const rows = findings.map((finding) =>
    findingRow({
      link: () => linkOf(finding),
      title: [
        html("span", { title: finding.function }, findingTitle(finding.function)),
        finding.change === "growth" && badge(finding.growth_per_hour ? "leak" : "keeps growing", MORE),
        Boolean(finding.known) && badge("known", NEUTRAL),
      ],
      facts: findingFacts(finding),
      figures: findingFigures(finding),
      chart: findingChart(finding, true),
    }),
  );
  return flushCard(...rows);
}
