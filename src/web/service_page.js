// The report's page for one metric of one service.

import { deployMarks, heatMap, timeChart } from "./chart.js";
import { changeBadge, comparisonBanner, suspectSection } from "./comparison.js";
import { badge, card, fill, flushCard, html, legendItem, MORE, refill, section, segments } from "./dom.js";
import { findingList } from "./findings.js";
import { counted, hasCategories, minute, percent, points, quantity, shortName } from "./format.js";
import { lineHeat } from "./line_heat.js";
import { embeddedData, pageHeader, warningList } from "./page.js";
import { categoryColor, costChange, costMeaning, pageOfFinding, reportFooter } from "./report.js";
import { whyUnsearched, windowFacts } from "./report.js";
import { Table } from "./table.js";
import { Viewer } from "./viewer.js";

/** @typedef {{name: string, kind: string, self_share: number, total_share: number}} Hotspot a row of `profdb top` */

/**
 * @typedef {object} Change a row of `profdb diff`
 * @property {string} name
 * @property {number} base_self_share
 * @property {number} self_change
 * @property {number | null} self_change_low
 * @property {number | null} self_change_high
 * @property {boolean | null} significant
 * @property {string | null} cause
 * @property {string | null} status
 */

/**
 * @typedef {import("./report.js").ReportBasics & import("./report.js").ServiceEntry & {hotspots: Hotspot[],
 *   changes: Change[], change_suspects: import("./comparison.js").Suspect[],
 *   category_trends: import("./chart.js").Timeline,
 *   function_trends: import("./chart.js").Timeline | null, heat: import("./line_heat.js").Heat,
 *   flame: import("./model.js").FlameData
 * }} ServiceData
 */

/** @param {ServiceData} data */
function keyFigures(data) {
  const deploys = data.deploys.filter(({ time }) => Date.parse(time) >= Date.parse(data.from));
  const doubt = whyUnsearched(data, data);
  const known = data.findings.filter((it) => it.known).length;
  const unreported = data.findings.length - known;
  const suspects = data.suspects.length ? `; ${counted(data.suspects.length, "suspect")}` : "";
  const tiles = [
    [
      `Cost, ${costMeaning(data)}`,
      quantity(data.cost, data.unit),
      `${counted(data.profiles, "profile")} in the window`,
    ],
    [
      "Against the base",
      costChange(data),
      data.base_profiles
        ? `${quantity(data.base_cost, data.unit)} over ${counted(data.base_profiles, "profile")}`
        : "it has no profiles",
    ],
    [
      "New regressions",
      doubt && !unreported ? "Cannot tell" : String(unreported),
      doubt || `${known} known before${suspects}`,
    ],
    [
      "Latest version",
      data.version ?? "–",
      `${counted(deploys.length, "deploy")} in the window; last seen ${minute(data.last_time)}`,
    ],
  ];
  const cards = tiles.map(([heading, value, note]) =>
    card(html("small", {}, heading), html("b", {}, value), html("small", {}, note)),
  );
  return html("div", { class: "tiles" }, ...cards);
}

/** @param {ServiceData} data */
function trendSections(data) {
  const marks = deployMarks(data.deploys);
  const series = data.category_trends.series
    .filter(({ values }) => values.some(Boolean))
    .map((it) => ({ ...it, color: categoryColor(data, it.name) }));
  const legend = html("ul", { class: "legend" }, ...series.map(({ name, color }) => legendItem({ text: name, color })));
  const trend = timeChart(data.trend, { label: "Cost over time", marks, windowFrom: data.from });
  const categories = timeChart(
    { ...data.category_trends, series },
    { label: "Categories over time", stacked: true, marks },
  );
  const note = `${data.unit}, ${data.trend.ranks ? "by version" : "with deploys marked and the window shaded"}`;
  return html(
    "div",
    { class: "pair" },
    section("Trend", note, card(trend)),
    section("Categories", legend, card(categories)),
  );
}

/** @param {Change | undefined} change */
function changeText(change) {
  if (!change) return "–";
  const [low, high] = [change.self_change_low ?? NaN, change.self_change_high ?? NaN];
  const isReal = change.significant && low * high > 0;
  const range = Number.isNaN(low) ? "" : `; the change is between ${points(low)} and ${points(high)}`;
  const title = `It was ${percent(change.base_self_share)}${range}`;
  return html("span", { class: isReal ? (low > 0 ? "more" : "less") : "noise", title }, points(change.self_change));
}

/**
 * @param {ServiceData} data
 * @param {(name: string) => void} show
 */
function hotspotTable(data, show) {
  const changes = new Map(data.changes.map((change) => [change.name, change]));
  const trends = data.function_trends;
  const sparklines = new Map(
    trends?.series.map((it) => [
      it.name,
      timeChart({ ...trends, series: [it] }, { label: it.name, sparkline: true, windowFrom: data.from }),
    ]),
  );
  /** @type {(import("./table.js").Column<Hotspot> | false)[]} */
  const columns = [
    {
      name: "name",
      heading: "Function",
      cell: ({ name }) => {
        const [change, finding] = [changes.get(name), data.findings.find((it) => it.function === name)];
        const mark = finding
          ? html("a", { href: finding.page }, badge("regression ›", MORE))
          : change && changeBadge({ ...change, status: null }, data.change_suspects);
        return html("span", { title: name }, mark, mark && " ", shortName(name));
      },
      order: ({ name }) => shortName(name),
    },
    hasCategories(data.metric) && {
      name: "category",
      heading: "Kind",
      cell: ({ kind }) => kind && badge(kind, categoryColor(data, kind)),
      order: (row) => row.kind,
    },
    { name: "self", heading: "Self", cell: (row) => percent(row.self_share), order: (row) => row.self_share },
    {
      name: "change",
      heading: "Change",
      cell: ({ name }) => changeText(changes.get(name)),
      order: ({ name }) => changes.get(name)?.self_change ?? 0,
    },
    { name: "total", heading: "Total", cell: (row) => percent(row.total_share), order: (row) => row.total_share },
    { name: "trend", heading: "Self over time", cell: ({ name }) => sparklines.get(name) },
  ];
  /** @type {Table<Hotspot>} */
  const table = new Table({
    sort: (sort) => table.show(columns, data.hotspots, sort),
    choose: ({ name }) => show(name),
  });
  table.hooks.sort("self");
  return flushCard(table.element);
}

/**
 * @param {ServiceData} data
 * @param {import("./chart.js").Timeline} trends
 */
function heatMapSection(data, trends) {
  const [switcher, holder] = [html("div"), card()];
  const show = (/** @type {boolean} */ relative) => {
    refill(switcher, segments("Colour", { "Share of self": false, "Against its median": true }, relative, show));
    const [low, high] = relative ? ["half its median", "half as much again"] : ["none", "the largest share"];
    const scale = html("p", { class: "scale" }, low, html("i", { class: relative && "diverging" }), high);
    fill(holder, heatMap(trends, relative, deployMarks(data.deploys)), scale);
  };
  show(false);
  return section("Functions over time", switcher, holder);
}

/** @param {ServiceData} data */
function lineHeatSection({ heat, flame, version }) {
  return section(
    "Line heat",
    `The hottest lines${version ? ` of ${version}` : ""} in the window.`,
    warningList(heat.warnings.filter((it) => !flame.warnings.includes(it))),
    flushCard(lineHeat(heat, false)),
  );
}

/** @param {ServiceData} data */
function showService(data) {
  const color = data.flame.splits[1]?.name ?? "package";
  const plain = new Viewer({ graphOnly: true, start: { color } });
  const differential = new Viewer({ graphOnly: true, prefix: "diff." });
  const showFunction = (/** @type {string} */ name) => {
    plain.change({ function: name });
    plain.element.scrollIntoView({ block: "center" });
  };
  const title = [html("a", { href: "index.html" }, data.title), " › ", data.service, html("small", {}, data.metric)];
  const findings = data.findings.toSorted((a, b) => Number(a.known) - Number(b.known));
  const page = html(
    "main",
    { class: "report" },
    pageHeader(title, windowFacts(data)),
    warningList(data.flame.warnings),
    keyFigures(data),
    findings.length > 0 &&
      section("Regressions", "Lasting changes, the largest rise in share first.", findingList(findings, pageOfFinding)),
    suspectSection(data.suspects),
    trendSections(data),
    section(
      "Hotspots",
      "Grey changes are within the noise. Click for callers and callees.",
      hotspotTable(data, showFunction),
    ),
    data.function_trends && heatMapSection(data, data.function_trends),
    section("Flame graph", "The window.", plain.element),
    "verdict" in data.flame &&
      section(
        "Differential flame graph",
        "The window against the base. A regression from before the base shows only on its own page.",
        comparisonBanner(data.flame),
        data.flame.base && differential.element,
      ),
    lineHeatSection(data),
    reportFooter(),
  );
  document.body.append(page);
  plain.setData(data.flame);
  if (data.flame.base) differential.setData(data.flame);
}

showService(embeddedData());
