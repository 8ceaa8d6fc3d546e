// What a comparison was of, and what `profdb diff` makes of it.

import { badge, CAUTION, html, LESS, MORE, NEUTRAL, section } from "./dom.js";
import { counted, percent, period, ratioText, shortName } from "./format.js";

/**
 * @typedef {object} Suspect
 * @property {string | null} function
 * @property {number | null} ratio
 * @property {number} share_change
 * @property {number | null} runs_needed
 * @property {string} [service] these two only from `regress`
 * @property {string | null} [version]
 */

/** @type {Record<string, string>} */
const VERDICT_SIGNS = { regression: "!", unknown: "?", ok: "✓" };
/** @type {Record<string, string>} by cause or status */
const CHANGE_COLORS = {
  regression: MORE,
  improvement: LESS,
  moved: NEUTRAL,
  suspect: CAUTION,
  new: MORE,
  grew: MORE,
  vanished: LESS,
  shrank: LESS,
};

/**
 * @param {string} verdict
 * @param {import("./dom.js").Child} heading
 * @param {import("./dom.js").Child[]} children
 */
export function verdictBanner(verdict, heading, ...children) {
  const words = html("div", {}, html("h2", {}, heading), ...children);
  return html("div", { class: `verdict ${verdict}`, role: "status" }, html("i", {}, VERDICT_SIGNS[verdict]), words);
}

/**
 * Each side's profiles, and the conditions that chose them.
 * @param {any} answer of any query with a base
 * @param {string[]} titles of the base and of the selection
 */
export function sideList(answer, titles = ["Base", "Selection"]) {
  const sides = ["base_", ""].map((prefix, at) => {
    const [profiles, first, last, where, services] = ["profiles", "first_time", "last_time", "where", "services"].map(
      (name) => answer[prefix + name],
    );
    const conditions = [...(services ?? []), ...where].flatMap((text) => [html("code", {}, text), " "]);
    const facts = [counted(profiles, "profile"), first && period(first, last)].filter(Boolean).join(", ");
    return html("li", {}, html("b", {}, titles[at]), " ", ...conditions, facts);
  });
  return html("ul", { class: "sides" }, ...sides);
}

/** @param {any} answer of `diff`, or a flame graph with its verdict */
export function comparisonBanner(answer) {
  const { verdict, reason, measure, unit } = answer;
  const heading =
    verdict === "unknown" ? `Cannot tell: ${reason}` : verdict === "ok" ? `${reason} against the base` : reason;
  const how = html("small", {}, measure === "share" ? "compared by share" : `compared by value, in ${unit}`);
  const banner = verdictBanner(verdict, html("span", {}, heading, " ", how), sideList(answer));
  banner.classList.add("comparison");
  return banner;
}

/**
 * @param {{name: string, cause: string | null, status: string | null}} row of `diff`
 * @param {Suspect[]} suspects
 */
export function changeBadge({ name, cause, status }, suspects) {
  const word = cause ?? (suspects.some((it) => it.function === name) ? "suspect" : status);
  return word !== null && word in CHANGE_COLORS && badge(word, CHANGE_COLORS[word]);
}

/** @param {Suspect[]} suspects */
export function suspectSection(suspects) {
  const rows = suspects.map(({ function: name, service, version, ratio, share_change, runs_needed }) => {
    const facts = [
      service,
      version && `since ${version}`,
      `${ratioText(ratio)}, which adds ${percent(share_change)}`,
      runs_needed ? `about ${counted(runs_needed, "more run")} would settle it` : "it needs runs that differ less",
    ];
    const title = html("b", { title: name }, name ? shortName(name) : "The whole service");
    return html("li", {}, title, html("small", {}, facts.filter(Boolean).join(" · ")));
  });
  const list = html("ul", { class: "card suspects" }, ...rows);
  return rows.length > 0 && section("Suspects", "Large, but not proven yet.", list);
}
