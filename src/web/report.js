// What the report's pages share.

import { colorOfCategory } from "./chart.js";
import { html } from "./dom.js";
import { growth, period } from "./format.js";
import { addressParameters } from "./page.js";

/**
 * @typedef {object} ReportBasics
 * @property {string} title
 * @property {string} from
 * @property {string} to
 * @property {string} base_from
 * @property {string} base_to
 * @property {string[]} filters
 * @property {import("./findings.js").Finding[]} findings
 * @property {import("./comparison.js").Suspect[]} suspects
 * @property {{service: string, metric: string, status: string}[]} histories
 */

/**
 * @typedef {object} ServiceEntry one metric of one service
 * @property {string} service
 * @property {string} metric
 * @property {string} page
 * @property {string} unit
 * @property {string} aggregate
 * @property {number | null} cost
 * @property {number | null} base_cost
 * @property {number | null} change
 * @property {number} profiles
 * @property {number} base_profiles
 * @property {string} last_time
 * @property {{category: string, value: number, share: number | null}[]} categories
 * @property {{name: string, self_share: number}[]} top
 * @property {import("./chart.js").Timeline} trend
 * @property {import("./chart.js").Deploy[]} deploys
 * @property {string | null} version the latest that was deployed
 */

export function reportFooter(links = [html("a", { href: "index.html" }, "All services")]) {
  return html("footer", {}, "Made by profdb. Times are in UTC.", ...links);
}

/** @param {ReportBasics} data */
export function windowFacts(data) {
  return [
    html("b", {}, period(data.from, data.to)),
    `against ${period(data.base_from, data.base_to)}`,
    ...data.filters.map((filter) => html("code", {}, filter)),
  ];
}

/**
 * Why the lack of findings says nothing about this metric, or "" if it was searched.
 * @param {ReportBasics} data
 * @param {ServiceEntry} entry
 */
export function whyUnsearched({ histories }, { service, metric }) {
  const status = histories.find((it) => it.service === service && it.metric === metric)?.status ?? "not searched";
  return status === "searched" ? "" : status.replaceAll("_", " ");
}

/** @param {ServiceEntry} entry */
export function costChange({ cost, base_cost }) {
  return cost === null || base_cost === null ? "no base" : growth(base_cost, cost);
}

/** @param {ServiceEntry} entry */
export function costMeaning({ unit, aggregate }) {
  if (unit === "cores" || unit.endsWith("/second")) return "mean rate";
  return unit.endsWith("/work") ? "per unit of work" : aggregate === "mean" ? "mean profile" : aggregate;
}

/** @param {import("./findings.js").Finding} finding */
export function pageOfFinding({ page = "" }) {
  const theme = addressParameters().get("theme");
  return theme ? `${page}#${new URLSearchParams({ theme })}` : page;
}

/**
 * @param {ServiceEntry} entry
 * @param {string} category
 */
export function categoryColor(entry, category) {
  return colorOfCategory(entry.categories.findIndex((it) => it.category === category));
}
