// What the explorer shows, which lives in the address beside the viewer's state.

import { addressParameters } from "./page.js";

export const DEFAULTS = {
  service: "",
  metric: "",
  where: /** @type {string[]} */ ([]),
  focus: "",
  ignore: "",
  hide: "",
  // The timeline's span, and within it the window and the base.
  since: "",
  until: "",
  from: "",
  to: "",
  base_from: "",
  base_to: "",
  base_where: /** @type {string[]} */ ([]),
  measure: "", // how a comparison weighs its sides
  tab: "flame",
  finding: "", // the one that is open: its id or, in a comparison, its function
  find: "", // among the hotspots
  by: "@stack",
  height: "",
  granularity: "function",
  order: "",
  live: "on",
};

/** @typedef {typeof DEFAULTS} ExplorerState */
/** @typedef {"push" | "replace" | "none"} HistoryStep what a change does to the browser's history */
/** @typedef {(changes: Partial<ExplorerState>, step?: HistoryStep) => void} ExplorerChange */

/**
 * @typedef {object} Stream a row of `profdb ls`
 * @property {string} service
 * @property {string} metric
 * @property {string} temporality
 * @property {boolean} is_default
 * @property {Record<string, string[]>} labels
 * @property {string[]} sample_labels
 */

export const ALL_SERVICES = "*";
export const NO_WINDOW = { from: "", to: "" };
export const NO_BASE_WINDOW = { base_from: "", base_to: "" };
export const NO_BASE = { ...NO_BASE_WINDOW, base_where: [] };

/** @type {Record<string, [string, import("./explorer_api.js").Query]>} each measure's name and parameters */
export const MEASURES = {
  "": ["By share or work", {}],
  absolute: ["By absolute value", { absolute: true }],
  rate: ["By rate", { rate: true }],
  mean: ["By mean profile", { absolute: true, aggregate: "mean" }],
};

/** @type {Record<string, number>} */
const MILLISECONDS = { w: 6048e5, d: 864e5, h: 36e5, m: 6e4, min: 6e4, s: 1e3, ms: 1 };

/**
 * A time as the server reads it, in milliseconds from 1970; NaN for none. Date.parse would take the browser's zone.
 * @param {string} text a date, epoch seconds, or a distance from now
 */
export function timeOf(text) {
  const date = /^(\d{4})[-/](\d\d)[-/](\d\d)(?:[T ]([\d:.]+))? ?(?:Z|UTC|([+-]\d\d):?(\d\d)?)?$/i.exec(text.trim());
  if (date) {
    const [, year, month, day, clock = "00:00", hours = "+00", minutes = "00"] = date;
    return Date.parse(`${year}-${month}-${day}T${clock}${hours}:${minutes}`);
  }
  if (!/[a-z]/.test(text)) return Number(text || NaN) * 1000;
  const parts = [...text.matchAll(/([\d.]+) *([a-z]*)/g)];
  const distance = parts.reduce((sum, [, count, unit]) => sum + Number(count) * MILLISECONDS[unit || "s"], 0);
  return Date.now() + (text.includes("+") ? distance : -distance);
}

/**
 * The address of the view after these changes, for a link.
 * @param {Record<string, string>} changes
 */
export function linkTo(changes) {
  const parameters = addressParameters();
  for (const name of [...parameters.keys()]) if (/^(zoom$|among$|finding\.)/.test(name)) parameters.delete(name);
  for (const [name, value] of Object.entries(changes)) {
    if (value) parameters.set(name, value);
    else parameters.delete(name);
  }
  return `#${parameters}`;
}

/**
 * @param {Stream[]} streams
 * @param {string} service
 */
export function streamsOf(streams, service) {
  return streams.filter((it) => service === ALL_SERVICES || it.service === service);
}

/** @param {Stream[]} streams */
export function defaultMetric(streams) {
  const defaults = streams.filter((it) => it.is_default);
  return (defaults.find((it) => it.metric.startsWith("cpu:")) ?? defaults[0] ?? streams[0])?.metric ?? "";
}

/** @param {ExplorerState} state */
export function isComparing({ base_from, base_to, base_where }) {
  return Boolean(base_from || base_to || base_where.length);
}

/**
 * The selection over the timeline's whole span.
 * @param {ExplorerState} state
 */
export function spanQuery({ service, metric, where, focus, ignore, hide, since, until }) {
  return {
    service: service === ALL_SERVICES ? "" : service,
    metric,
    where,
    focus,
    ignore,
    hide,
    from: since,
    to: until,
  };
}

/** @param {ExplorerState} state */
export function windowQuery(state) {
  return { ...spanQuery(state), from: state.from || state.since, to: state.to || state.until };
}

/**
 * The window and, in a comparison, the base and the measure.
 * @param {ExplorerState} state
 * @returns {import("./explorer_api.js").Query}
 */
export function viewQuery(state) {
  const { base_from, base_to, base_where, measure } = state;
  return {
    ...windowQuery(state),
    ...(isComparing(state) && { base_from, base_to, base_where, ...MEASURES[measure]?.[1] }),
  };
}

/** The function whose callers the graph shows, and whose lines Line heat shows. */
export function chosenFunction() {
  return addressParameters().get("function") ?? "";
}
