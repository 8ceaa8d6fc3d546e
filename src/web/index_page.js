// The report's index: whether to act, then on what.

import { colorOfCategory, deployMarks, timeChart } from "./chart.js";
import { suspectSection, verdictBanner } from "./comparison.js";
import { badge, CAUTION, html, legendItem, MORE, NEUTRAL, section } from "./dom.js";
import { findingList } from "./findings.js";
import { counted, minute, percent, quantity, shortName } from "./format.js";
import { changeAddress, embeddedData, pageHeader, readAddress, warningList } from "./page.js";
import { costChange, costMeaning, pageOfFinding, reportFooter, whyUnsearched, windowFacts } from "./report.js";
import { Table } from "./table.js";

/** @typedef {import("./report.js").ServiceEntry} ServiceEntry */

/**
 * @typedef {import("./report.js").ReportBasics & {verdict: string, reason: string, notice: string | null,
 *   warnings: string[], services: ServiceEntry[], silent: {service: string, last_time: string}[]}} IndexData
 */

/**
 * @typedef {object} Service
 * @property {string} name
 * @property {ServiceEntry[]} metrics the one that stands for the service first; none if it is silent
 * @property {import("./findings.js").Finding[]} unreported
 * @property {number} known
 * @property {number} suspects
 * @property {string} doubt why the metric that stands for it was not searched
 * @property {string | undefined} silentSince
 */

const INDEX_DEFAULTS = { sort: "status" };
const MAX_NAMED_SERVICES = 8;

/**
 * @param {IndexData} data
 * @returns {Service[]}
 */
function servicesOf(data) {
  const { services, silent, findings, suspects } = data;
  // CPU time says most about a service, and then any other time or size.
  const rank = (/** @type {ServiceEntry} */ { metric }) =>
    2 * Number(!metric.startsWith("cpu:")) + Number(metric.endsWith(":count"));
  const names = [...new Set([...services, ...silent, ...findings].map((it) => it.service))].sort();
  return names.map((name) => {
    const metrics = services.filter((it) => it.service === name).sort((a, b) => rank(a) - rank(b));
    return {
      name,
      metrics,
      doubt: metrics.length ? whyUnsearched(data, metrics[0]) : "",
      unreported: findings.filter((it) => it.service === name && !it.known),
      known: findings.filter((it) => it.service === name && it.known).length,
      suspects: suspects.filter((it) => it.service === name).length,
      silentSince: silent.find((it) => it.service === name)?.last_time,
    };
  });
}

/**
 * @param {string} text
 * @param {string} selector of what it scrolls to
 */
function jumpButton(text, selector) {
  return html("button", { class: "link", click: () => document.querySelector(selector)?.scrollIntoView() }, text);
}

/** @param {IndexData} data */
function indexBanners({ verdict, reason, notice, findings, silent, warnings }) {
  const unreported = findings.filter((finding) => !finding.known);
  const services = [...new Set(unreported.map((finding) => finding.service))];
  const others = services.length - MAX_NAMED_SERVICES;
  const where = `In ${services.slice(0, MAX_NAMED_SERVICES).join(", ")}${others > 0 ? ` and ${others} more` : ""}. `;
  const heading =
    verdict === "regression"
      ? counted(unreported.length, "new regression")
      : verdict === "ok"
        ? "Nothing to act on"
        : "Cannot tell whether all is well";
  const details = [
    verdict === "regression" ? html("p", {}, where, jumpButton("See them", "#new-regressions")) : html("p", {}, reason),
    silent.length > 0 &&
      html("p", { class: "silent" }, html("b", {}, "Gone silent: "), silent.map((it) => it.service).join(", ")),
    warnings.length > 0 && html("p", {}, jumpButton(counted(warnings.length, "warning"), ".warnings")),
  ];
  if (!notice) return [verdictBanner(verdict, heading, ...details)];
  const empty = html("p", {}, notice);
  if (verdict !== "regression") {
    return [verdictBanner("unknown", "No profiles in this window", empty, ...details.slice(1))];
  }
  return [verdictBanner("unknown", "No profiles in this window", empty), verdictBanner(verdict, heading, ...details)];
}

/** @param {Service} service */
function statusBadges({ unreported, known, suspects, doubt, silentSince }) {
  const marks = [
    unreported.length > 0 && badge(`${unreported.length} new`, MORE),
    silentSince && badge("silent", CAUTION),
    suspects > 0 && badge(counted(suspects, "suspect"), CAUTION),
    doubt && badge(doubt, CAUTION),
    known > 0 && badge(`${known} known`, NEUTRAL),
  ];
  const only = unreported.length === 1 ? unreported[0].page : undefined;
  return html(only ? "a" : "span", { class: "badges", href: only }, ...marks);
}

/**
 * @param {IndexData} data
 * @param {ServiceEntry} entry
 */
function trendOf({ from }, { service, trend, deploys }) {
  return timeChart(trend, {
    label: `The cost of ${service}`,
    sparkline: true,
    windowFrom: from,
    marks: deployMarks(deploys),
  });
}

/**
 * @param {IndexData} data
 * @param {Service[]} services
 */
function serviceTable(data, services) {
  const trends = new Map(services.map((it) => [it, it.metrics[0] && trendOf(data, it.metrics[0])]));
  const links = new Map(
    services.map((it) => [it, html(it.metrics[0] ? "a" : "span", { href: it.metrics[0]?.page }, it.name)]),
  );
  /** @type {import("./table.js").Column<Service>[]} */
  const columns = [
    { name: "service", heading: "Service", cell: (it) => links.get(it), order: (it) => it.name },
    {
      name: "status",
      heading: "Regressions",
      cell: statusBadges,
      order: (it) =>
        it.unreported.length * 1e6 + (it.silentSince ? 1e5 : 0) + it.suspects * 1e3 + (it.doubt ? 500 : 0) + it.known,
    },
    {
      name: "cost",
      heading: "Cost",
      cell: ({ metrics: [main] }) => main && html("span", { title: main.metric }, quantity(main.cost, main.unit)),
      order: ({ metrics: [main] }) => main?.cost ?? -Infinity,
    },
    {
      name: "change",
      heading: "Change",
      cell: ({ metrics: [main] }) => main && costChange(main),
      order: ({ metrics: [main] }) => main?.change ?? -Infinity,
    },
    {
      name: "version",
      heading: "Version",
      cell: (it) => html("span", {}, it.metrics[0]?.version),
      order: (it) => it.metrics[0]?.version ?? "~",
    },
    { name: "trend", heading: "Trend", cell: (it) => trends.get(it) },
    {
      name: "name",
      heading: "Hottest function",
      cell: ({ metrics: [main], silentSince }) =>
        silentSince
          ? html("small", {}, `last profile ${minute(silentSince)} UTC`)
          : shortName(main?.top[0]?.name ?? ""),
    },
  ];
  const show = () => table.show(columns, services, { ...INDEX_DEFAULTS, ...readAddress(INDEX_DEFAULTS) }.sort);
  const sort = (/** @type {string} */ by) => {
    changeAddress({ sort: by }, INDEX_DEFAULTS, false);
    show();
  };
  /** @type {Table<Service>} */
  const table = new Table({ sort, choose: (it) => links.get(it)?.click() }, Infinity);
  addEventListener("popstate", show);
  show();
  return html("div", { class: "card flush services" }, table.element);
}

/** @param {ServiceEntry} entry */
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
 * @param {Service} service
 */
function serviceCard(data, service) {
  const [main, ...others] = service.metrics;
  const hottest = main.top
    .filter((it) => it.self_share)
    .slice(0, 3)
    .map(({ name, self_share }) =>
      html("li", { title: name }, html("span", {}, shortName(name)), html("small", {}, percent(self_share))),
    );
  const metrics = others.map((entry) => {
    const cost = html("small", {}, `${quantity(entry.cost, entry.unit)}, ${costChange(entry)}`);
    return html("li", {}, html("a", { href: entry.page }, entry.metric.replace(/:[^:]*$/, "")), cost);
  });
  return html(
    "div",
    { class: "card service-card" },
    html("header", {}, html("h3", {}, html("a", { href: main.page }, service.name)), statusBadges(service)),
    html("small", {}, `${main.metric} · ${costMeaning(main)}`),
    html("p", { class: "cost" }, html("b", {}, quantity(main.cost, main.unit)), html("span", {}, costChange(main))),
    trendOf(data, main),
    ...categoryBar(main),
    html("ol", { class: "hottest" }, ...hottest),
    metrics.length > 0 && html("ul", { class: "hottest metrics" }, ...metrics),
  );
}

/** @param {IndexData} data */
function showIndex(data) {
  const [unreported, known] = [false, true].map((isKnown) =>
    data.findings.filter((it) => Boolean(it.known) === isKnown),
  );
  const services = servicesOf(data);
  const cards = services.filter((it) => it.metrics.length).map((service) => serviceCard(data, service));
  const summaries = ["summary.json", "summary.md"].map((href) => html("a", { href }, href));
  const page = html(
    "main",
    { class: "report" },
    pageHeader([data.title], windowFacts(data)),
    ...indexBanners(data),
    services.length > 0 &&
      section(
        "Services",
        "Cost against the base. The shaded end of each trend is the window.",
        serviceTable(data, services),
      ),
    unreported.length > 0 &&
      section("New regressions", "The largest rise in share first.", findingList(unreported, pageOfFinding)),
    suspectSection(data.suspects),
    known.length > 0 &&
      section("Known regressions", "Reported before, and still there.", findingList(known, pageOfFinding)),
    warningList(data.warnings),
    cards.length > 0 && section("Each service", "", html("div", { class: "service-cards" }, ...cards)),
    reportFooter(summaries),
  );
  document.body.append(page);
}

showIndex(embeddedData());
