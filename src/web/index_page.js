// The report's index: whether to act, then on what.

import { colorOfCategory, timeChart } from "./chart.js";
import { html, legendItem } from "./dom.js";
import { findingList } from "./findings.js";
import { counted, minute, percent, quantity, shortName } from "./format.js";
import { embeddedData, pageHeader, warningList } from "./page.js";
import { card, costChange, costMeaning, deployMarks, section, windowFacts } from "./report.js";

/**
 * @typedef {import("./report.js").ReportBasics & {verdict: string, reason: string, notice: string | null,
 *   warnings: string[], services: import("./report.js").ServiceEntry[], silent: {service: string, last_time: string}[]
 * }} IndexData
 */

/** @param {IndexData} data */
function verdictBanner({ verdict, reason, notice, findings, silent }) {
  const unreported = findings.filter((finding) => !finding.known);
  const services = [...new Set(unreported.map((finding) => finding.service))];
  const [mark, heading] =
    verdict === "regression"
      ? ["!", counted(unreported.length, "new regression")]
      : verdict === "ok"
        ? ["✓", "Nothing to act on"]
        : ["?", "Cannot tell whether all is well"];
  const where = `in ${services.slice(0, 8).join(", ")}${services.length > 8 ? " and others" : ""}`;
  const quiet = silent.length > 0 && `; ${counted(silent.length, "service")} gone silent`;
  const detail = verdict === "regression" ? html("p", {}, where, quiet) : html("p", {}, reason);
  const banner = (/** @type {string} */ kind, /** @type {string} */ sign, /** @type {Node[]} */ ...children) =>
    html("div", { class: `verdict ${kind}`, role: "status" }, html("i", {}, sign), html("div", {}, ...children));
  return [
    notice && banner("unknown", "?", html("h2", {}, "No profiles in this window"), html("p", {}, notice)),
    (!notice || verdict === "regression") && banner(verdict, mark, html("h2", {}, heading), detail),
  ];
}

/** @param {import("./report.js").ServiceEntry} entry */
function categoryBar(entry) {
  const parts = entry.categories
    .map(({ category, share }, at) => ({ text: category, color: colorOfCategory(at), share: share ?? 0 }))
    .filter(({ share }) => share > 0);
  const pieces = parts.map(({ color, share }) => html("i", { style: `flex:${share};background:${color}` }));
  const named = parts.filter(({ share }) => share >= 0.01).map(legendItem);
  return [html("div", { class: "bar" }, ...pieces), html("ul", { class: "legend" }, ...named)];
}

/**
 * @param {IndexData} data
 * @param {import("./report.js").ServiceEntry} entry
 */
function serviceCard(data, entry) {
  const { service, metric } = entry;
  const count = data.findings.filter((it) => !it.known && it.service === service && it.metric === metric).length;
  const hottest = entry.top
    .filter((it) => it.self_share)
    .slice(0, 3)
    .map(({ name, self_share }) =>
      html("li", { title: name }, html("span", {}, shortName(name)), html("small", {}, percent(self_share))),
    );
  const options = {
    label: `The cost of ${service}`,
    sparkline: true,
    windowFrom: data.from,
    marks: deployMarks(entry),
  };
  return html(
    "a",
    { class: "card service-card", href: entry.page },
    html(
      "header",
      {},
      html("h3", {}, service),
      count > 0 && html("span", { class: "more" }, counted(count, "regression")),
    ),
    html("small", {}, `${metric} · ${costMeaning(entry)}`),
    html("p", { class: "cost" }, html("b", {}, quantity(entry.cost, entry.unit)), html("span", {}, costChange(entry))),
    timeChart(entry.trend, options),
    ...categoryBar(entry),
    html("ol", { class: "hottest" }, ...hottest),
  );
}

/** @param {IndexData} data */
function silentList({ silent, to }) {
  const rows = silent.map(({ service, last_time }) => {
    const age = quantity((Date.parse(to) - Date.parse(last_time)) * 1e6, "nanoseconds");
    return html(
      "li",
      {},
      html("b", {}, service),
      html("small", {}, `last profile ${minute(last_time)} UTC, ${age} before the window's end`),
    );
  });
  return card(html("ul", { class: "silent" }, ...rows));
}

/** @param {IndexData} data */
function showIndex(data) {
  const linkOf = (/** @type {import("./findings.js").Finding} */ finding) =>
    data.services.find(({ service, metric }) => service === finding.service && metric === finding.metric)?.page;
  const [unreported, known] = [false, true].map((isKnown) =>
    data.findings.filter((it) => Boolean(it.known) === isKnown),
  );
  const cards = html("div", { class: "service-cards" }, ...data.services.map((entry) => serviceCard(data, entry)));
  const summaries = ["summary.json", "summary.md"].map((href) => html("a", { href }, href));
  const page = html(
    "main",
    { class: "report" },
    pageHeader([data.title], windowFacts(data)),
    ...verdictBanner(data),
    unreported.length > 0 &&
      section(
        "New regressions",
        "The largest rise in share first. Open one for its evidence.",
        findingList(unreported, linkOf, unreported.length <= 3),
      ),
    data.services.length > 0 &&
      section("Services", "Cost against the base. The shaded end of each trend is the window.", cards),
    data.silent.length > 0 && section("Gone silent", "No profiles in the window.", silentList(data)),
    known.length > 0 &&
      section("Known regressions", "Reported before, and still there.", findingList(known, linkOf, false)),
    warningList(data.warnings),
    html("footer", {}, "Made by profdb. Times are in UTC.", ...summaries),
  );
  document.body.append(page);
}

showIndex(embeddedData());
