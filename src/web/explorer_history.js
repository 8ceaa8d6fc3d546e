// The server's timelines, in the form that charts take.

import { colorOfCategory, deployMarks } from "./chart.js";
import { ask } from "./explorer_api.js";
import { hasCategories, quantity } from "./format.js";

/** @typedef {import("./chart.js").Timeline} Timeline */
/** @typedef {import("./explorer_api.js").Query} Query */
/** @typedef {{timeline: Timeline, marks: import("./chart.js").Mark[], measure: string, etag: string}} Overview */

const STEP_SECONDS = [1, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400, 604800];
const MAX_STEPS = 250;
const MAX_DEPLOYS = 60;

/**
 * A server with a repository would otherwise give a step for each commit.
 * @param {Query} query
 */
export function askTimeline(query) {
  return ask("timeline", { ...query, by_time: true });
}

/**
 * @param {any} answer of `timeline`
 * @param {"value" | "share"} column
 * @returns {Timeline}
 */
function timelineOf(answer, column) {
  /** @type {Map<string, import("./chart.js").Series>} */
  const series = new Map();
  for (const row of answer.rows) {
    if (!series.has(row.series)) series.set(row.series, { name: row.series, values: [] });
    series.get(row.series)?.values.push(row[column]);
  }
  const unit = column === "share" ? "share" : answer.unit;
  const ranks = answer.step_ns ? undefined : [...new Set(answer.rows.map((/** @type {any} */ row) => row.rank))];
  return { unit, start: answer.rows[0]?.time ?? null, step_ns: answer.step_ns, ranks, series: [...series.values()] };
}

/**
 * Without the categories that are empty throughout.
 * @param {any} answer of `timeline`, by category
 * @param {"value" | "share"} column
 */
export function categoryTimeline(answer, column) {
  const timeline = timelineOf(answer, column);
  const colored = timeline.series.map((it, at) => ({ ...it, color: colorOfCategory(at) }));
  return { ...timeline, series: colored.filter((it, at) => !at || it.values.some(Boolean)) };
}

/**
 * The median number of steps from one that has a profile to the next.
 * @param {{profiles: number}[]} rows
 */
function medianDistance(rows) {
  const filled = rows.flatMap((it, at) => (it.profiles ? [at] : []));
  const distances = filled.slice(1).map((at, before) => at - filled[before]);
  return distances.length > 1 ? distances.sort((a, b) => a - b)[(distances.length - 1) >> 1] : 1;
}

/**
 * Finds the shortest step that gives at most MAX_STEPS, with a profile in most of them.
 * @param {Query} query
 * @returns {Promise<{query: Query, isFiner: boolean} | null>} the query with that step, as a rate if possible, and
 *   whether the step is shorter than the server's default; null if there are no profiles
 */
async function chooseStep(query) {
  const coarse = await askTimeline(query);
  if (!coarse.profiles) return null;
  const rate =
    coarse.temporality !== "gauge" && coarse.rows.every((/** @type {any} */ it) => !it.profiles || it.duration_ns);
  const seconds = (Date.parse(coarse.last_time) - Date.parse(coarse.first_time)) / 1000;
  const usual = coarse.step_ns / 1e9;
  const withStep = (/** @type {number} */ step) => ({ query: { ...query, rate, step }, isFiner: step < usual });
  const distance = medianDistance(coarse.rows);
  if (distance > 1) return withStep(STEP_SECONDS.find((it) => it >= usual * distance) ?? usual);
  const minProfiles = Math.min(...coarse.rows.slice(1, -1).map((/** @type {any} */ it) => it.profiles || Infinity));
  const step = STEP_SECONDS.find((it) => seconds / it <= MAX_STEPS && it >= usual / minProfiles && it < usual) ?? usual;
  return withStep(coarse.steps > 2 ? step : usual);
}

/**
 * The cost by category over time.
 * @param {Query} selection
 * @param {boolean} deploys whether to look for any, which takes a pass over all the profiles
 * @returns {Promise<Overview | null>}
 */
export async function overview(selection, deploys) {
  const chosen = await chooseStep(selection);
  if (!chosen) return null;
  let { query } = chosen;
  const categories = hasCategories(selection.metric);
  let answer = await askTimeline({ ...query, categories, deploys });
  // Many instances that report together look like one that reports often, until a finer step shows the gaps.
  const gaps = answer.rows.filter((/** @type {any} */ it) => !it.profiles).length;
  if (chosen.isFiner && gaps * 5 > answer.rows.length) {
    query = { ...query, step: "" };
    answer = await askTimeline({ ...query, categories, deploys });
  }
  const marks = deployMarks(answer.deploys?.slice(-MAX_DEPLOYS) ?? []);
  const isSum = !query.rate && answer.aggregate === "sum";
  const measure = isSum
    ? `Sum for each ${quantity(answer.step_ns, "nanoseconds").replace(/\.0+ /, " ")}`
    : "Per instance";
  return { timeline: categoryTimeline(answer, "value"), marks, measure, etag: answer.etag };
}

/**
 * Gives each finding that lacks it the chart of what it measured.
 * @param {import("./findings.js").Finding[]} findings
 * @param {Query} selection
 */
export async function chartFindings(findings, selection) {
  const lacking = findings.filter((it) => !it.chart);
  const step = (lacking.length && (await chooseStep(selection))?.query.step) || "";
  for (const finding of lacking) {
    const { service, metric, rate = false, per_work = false } = finding.queries.diff;
    const what = { function: finding.function ?? "", self: finding.part === "self" };
    const query = { ...selection, service, metric, rate, per_work, ...what };
    const answer = await (finding.rank === null ? askTimeline({ ...query, step }) : ask("timeline", query));
    finding.chart = timelineOf(answer, finding.measure === "share" ? "share" : "value");
  }
}
