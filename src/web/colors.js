// The ways of colouring boxes, with their legends. src/pages/flame_svg.c colours SVG pictures by the same rules.

import { LESS, MORE, NEUTRAL } from "./dom.js";
import { partsOf } from "./model.js";
import { isDark } from "./page.js";

/** @typedef {import("./model.js").Box} Box */
/** @typedef {{text: string, color: string, share?: number}} LegendEntry */
/** @typedef {{of: (box: Box) => string, legend: LegendEntry[]}} Coloring */

const UNCHANGED = "#c3c8d0";

/**
 * @param {string} from `#rrggbb`
 * @param {string} to
 * @param {number} part of the way
 */
function blend(from, to, part) {
  const channel = (/** @type {number} */ at) => {
    const [a, b] = [from, to].map((color) => parseInt(color.slice(at, at + 2), 16));
    return Math.round(a + (b - a) * part)
      .toString(16)
      .padStart(2, "0");
  };
  return `#${channel(1)}${channel(3)}${channel(5)}`;
}

/** @type {Map<string, string>} */
const fills = new Map();

/**
 * A colour toned so that dark text can be read on it.
 * @param {string} color
 */
export function boxFill(color) {
  const key = color + isDark();
  if (!fills.has(key)) fills.set(key, isDark() ? blend(color, "#9a9ea6", 0.3) : blend(color, "#ffffff", 0.4));
  return /** @type {string} */ (fills.get(key));
}

/**
 * @param {number} strength from -1, much less, to 1, much more
 */
function changeColor(strength) {
  return blend(isDark() ? "#868d99" : UNCHANGED, strength < 0 ? LESS : MORE, Math.round(Math.abs(strength) * 16) / 16);
}

/**
 * Full colour needs a change of a third of the box and a 200th of the whole, so that small boxes' noise stays pale.
 * @param {import("./model.js").Model} model
 * @param {Box | undefined} subject a function that the graph is about: the whole then counts as at most ten times that
 * @returns {Coloring}
 */
function byChange(model, subject) {
  const factor = model.data.base?.factor ?? 1;
  const sizeOf = (/** @type {import("./model.js").Sums} */ { total, base_total }) =>
    Math.max(Math.abs(Number(total)), Math.abs(Number(base_total) * factor));
  const whole = Math.min(sizeOf(model.symbols[0]), subject ? 10 * sizeOf(subject.values) : Infinity);
  return {
    of({ values }) {
      const [before, after] = [Number(values.base_total) * factor, Number(values.total)];
      const change = Math.abs(after - before);
      const relative = (3 * change) / Math.max(Math.abs(before), Math.abs(after));
      return changeColor(Math.sign(after - before) * Math.min(1, relative, Math.sqrt((200 * change) / whole)) || 0);
    },
    legend: ["much less", "less", "the same", "more", "much more"].map((text, at) => ({
      text,
      color: changeColor(at / 2 - 1),
    })),
  };
}

/**
 * @param {import("./model.js").Model} model
 * @returns {Coloring}
 */
function byPackage(model) {
  /** @type {Map<string, Required<LegendEntry>>} */
  const entries = new Map();
  for (const symbol of model.symbols.slice(1).filter((it) => it.package)) {
    const entry = entries.get(symbol.package) ?? { text: symbol.package, color: symbol.color, share: 0 };
    entry.share += Number(symbol.self) / Number(model.symbols[0].total);
    entries.set(symbol.package, entry);
  }
  const legend = [...entries.values()].filter((entry) => entry.share > 0).sort((a, b) => b.share - a.share);
  // Data that lists few of the functions cannot give a package's share.
  const isPartial =
    model.data.symbols_left_out > 0 && model.data.views.some((view) => view.function) && !model.data.routes;
  const shown = legend.slice(0, 8).map((entry) => (isPartial ? { ...entry, share: undefined } : entry));
  return { of: (box) => box.symbol.color, legend: shown };
}

/**
 * By the largest part of the box's total, or of its self value where the data has that. A tie is neutral.
 * @param {import("./model.js").Split} split
 * @param {Box} root
 * @returns {Coloring}
 */
function bySplit(split, root) {
  const { total } = root.values;
  return {
    of({ values, data }) {
      const [first, second] = partsOf(
        `own:${split.name}` in values ? values[`own:${split.name}`] : values[split.name],
        1,
      );
      const colors = data.splits.find((it) => it.name === split.name)?.colors;
      return (first && first[1] !== second?.[1] && colors?.[first[0]]) || NEUTRAL;
    },
    legend: partsOf(root.values[split.name], total).map(([index, amount]) => ({
      text: split.values[index],
      color: split.colors[index],
      share: Number(amount) / Number(total),
    })),
  };
}

/**
 * The colourings that the data allows: each one's name and its text.
 * @param {import("./model.js").FlameData} data
 * @returns {[string, string][]}
 */
export function colorChoices(data) {
  const names = ["package", ...data.splits.map((split) => split.name), ...(data.base ? ["diff"] : [])];
  return names.map((name) => [name, `Colour by ${name === "diff" ? "change" : name.replace(/^label:/, "")}`]);
}

/**
 * @param {string} name one of the choices
 * @param {import("./model.js").Model} model
 * @param {Box} root
 * @param {boolean} isSubject whether the root is the function that the page is about
 */
export function coloring(name, model, root, isSubject) {
  const split = model.data.splits.find((it) => it.name === name);
  return split
    ? bySplit(split, root)
    : name === "diff"
      ? byChange(model, isSubject ? root : undefined)
      : byPackage(model);
}
