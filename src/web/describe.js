// What a box's tooltip says.

import { boxFill } from "./colors.js";
import { html, swatch } from "./dom.js";
import { exact, growth, percent, points, quantity, signed } from "./format.js";
import { partsOf } from "./model.js";
import { figures } from "./tooltip.js";

/** @typedef {import("./model.js").Box} Box */
/** @typedef {import("./format.js").Amount} Amount */

/**
 * @param {import("./dom.js").Child} heading
 * @param {Amount} amount
 * @param {Amount} whole
 * @param {string} unit
 */
function amountRow(heading, amount, whole, unit) {
  const rounded = quantity(amount, unit);
  const digits = parseFloat(rounded) !== Number(amount) && html("small", {}, exact(amount));
  return [heading, percent(Number(amount) / Number(whole)), rounded, digits];
}

/**
 * @param {Box} box
 * @param {import("./model.js").Sums} all
 */
function sumRows({ symbol, values, data, view }, all) {
  /** @type {[string, Amount][]} */
  const sums = view.invert
    ? [["This path", values.total]]
    : [
        ["Total", values.total],
        ["Self", values.self],
      ];
  if (values.symbol && !symbol.is_label && (view.invert || symbol.total !== values.total)) {
    sums.push(["Total in all calls", symbol.total], ["Self in all calls", symbol.self]);
  }
  return sums.map(([heading, amount]) => amountRow(heading, amount, all.total, data.unit));
}

/**
 * A change against the base, in the measure that the data was compared by.
 * @param {import("./model.js").FlameData} data
 * @param {Amount | undefined} before
 * @param {Amount} after
 * @param {import("./model.js").Sums} all
 */
export function changeOf({ base, unit }, before, after, all) {
  const amount = Number(after) - Number(before) * (base?.factor ?? 1);
  return { amount, text: base?.by_share ? points(amount / Number(all.total)) : signed(amount, unit) };
}

/** @param {ReturnType<typeof changeOf>} change */
export function changeCell({ amount, text }) {
  return html("span", { class: text !== "0" && (amount > 0 ? "more" : "less") }, text);
}

/**
 * @param {Box} box
 * @param {import("./model.js").Sums} all
 */
function changeRows({ values, data }, all) {
  if (!data.base) return [];
  const [before, after] = [Number(values.base_total) * data.base.factor, Number(values.total)];
  const change = changeOf(data, values.base_total, values.total, all).text;
  return [
    amountRow("Before", values.base_total ?? 0, all.base_total ?? 0, data.unit),
    [data.base.by_share ? "Change in share" : "Change", growth(before, after), change],
  ];
}

/**
 * @param {Box} box
 * @param {import("./model.js").Split} split
 * @param {"total" | "self"} of
 */
function splitTable({ values, data }, split, of) {
  const parts = partsOf(values[of === "total" ? split.name : `own:${split.name}`], values[of]);
  const rows = parts.map(([index, amount]) => {
    const heading = html("span", {}, swatch(boxFill(split.colors[index])), split.values[index]);
    return amountRow(heading, amount, values[of], data.unit);
  });
  const caption = `${of === "total" ? "Total" : "Self"} by ${split.name.replace(/^label:/, "")}`;
  return rows.length > 0 && html("div", {}, html("h5", {}, caption), figures(rows));
}

/**
 * @param {Box} box
 * @param {import("./model.js").Sums} all the whole profile's, which shares are of
 * @param {string} color the colouring in use
 */
export function describeBox(box, all, color) {
  const { symbol, values, data } = box;
  const splits = data.splits.filter((split) => split.name === color || Array.isArray(values[split.name]));
  /** @type {number[]} */
  const leases = values.leases ?? [];
  const leaseNames = leases.map((index) => (index < 0 ? "…" : data.leases?.[index])).join(", ");
  return [
    html("h4", {}, symbol.name.slice(0, 1000)),
    symbol.file && html("p", { class: "place" }, symbol.file.slice(0, 1000), symbol.line ? `:${symbol.line}` : ""),
    figures([
      ...sumRows(box, all),
      ...changeRows(box, all),
      data.height && ["Height", "", quantity(values.height, data.height.unit), html("small", {}, data.height.metric)],
      values.spans > 0 && ["Spans", "", exact(values.spans)],
      values.spans > 0 && ["Their duration", "", quantity(values.span_duration_ns, "nanoseconds")],
    ]),
    ...splits.flatMap((split) => [splitTable(box, split, "total"), !box.view.invert && splitTable(box, split, "self")]),
    leaseNames && html("div", {}, html("h5", {}, "Leases"), html("p", {}, leaseNames)),
  ];
}
