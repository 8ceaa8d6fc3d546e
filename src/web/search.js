// Which functions a search matches, and how much of the profile passes through them.

import { walk } from "./model.js";

/** @typedef {(symbol: {name: string}) => boolean} Matcher */

/**
 * Matches names that hold the text, or that it matches as a regular expression, in any letter case.
 * @param {string} text
 * @returns {Matcher}
 */
export function matcher(text) {
  const plain = text.toLowerCase();
  /** @type {RegExp | undefined} */
  let pattern;
  try {
    pattern = new RegExp(text, "i");
  } catch {
    // A name such as `(*T).Read` is not a valid expression, but is still found as text.
  }
  /** @type {Map<string, boolean>} */
  const known = new Map([["", false]]);
  return ({ name }) => {
    if (!known.has(name)) known.set(name, name.toLowerCase().includes(plain) || Boolean(pattern?.test(name)));
    return Boolean(known.get(name));
  };
}

/** @typedef {Record<"matches" | "callers", Set<import("./model.js").Box>>} Highlights */

/**
 * The boxes that match, and those that call them: above them, or in an inverted tree below.
 * @param {import("./model.js").Tree} tree
 * @param {Matcher} matches
 * @returns {Highlights}
 */
export function highlightsIn({ root, view }, matches) {
  /** @type {Highlights} */
  const found = { matches: new Set(), callers: new Set() };
  walk(root, (box) => {
    const { parent } = box;
    if (view.invert && parent && (found.matches.has(parent) || found.callers.has(parent))) found.callers.add(box);
    if ((!parent && !view.function) || !matches(box.symbol)) return;
    found.matches.add(box);
    for (let above = parent; !view.invert && above && !found.callers.has(above); above = above.parent) {
      found.callers.add(above);
    }
  });
  return found;
}

const LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const DIGITS = Uint8Array.from({ length: 128 }, (_, code) => LETTERS.indexOf(String.fromCharCode(code)));

/**
 * The exact part of the whole that passes through a matching function. It reads the search tree in `routes`,
 * whose encoding put_search_tree in src/pages/flame_data.c describes.
 * @param {import("./model.js").Model} model whose data has routes
 * @param {Matcher} matches
 * @param {"total" | "base_total"} width
 */
export function exactShare({ data: { routes = "", base }, symbols }, matches, width) {
  let at = 0;
  const readNumber = () => {
    let number = 0;
    for (let scale = 1, digit = 32; digit >= 32; scale *= 32) {
      digit = DIGITS[routes.charCodeAt(at++)];
      number += (digit % 32) * scale;
    }
    return number;
  };
  const readWeight = () => [readNumber(), base ? readNumber() : 0][width === "total" ? 0 : 1];
  const found = symbols.map(matches);
  const callees = symbols.map(() => /** @type {number[]} */ ([]));
  const path = [{ symbol: 0, isMatched: false }];
  let [matched, whole] = [0, readWeight()];
  while (at < routes.length) {
    path.length -= readNumber();
    const caller = path[path.length - 1];
    const symbol = (callees[caller.symbol][readNumber()] ??= readNumber());
    const isMatched = caller.isMatched || found[symbol];
    const weight = readWeight();
    path.push({ symbol, isMatched });
    whole += weight;
    if (isMatched) matched += weight;
  }
  return { min: matched / whole, max: matched / whole };
}

/**
 * The least and the most that the samples with a matching function can weigh, as parts of the root. The two differ
 * only where pruned calls may hold a match, and then the functions' own exact sums narrow the range.
 * @param {import("./model.js").Box} root of a tree with every sample
 * @param {import("./model.js").Model} model
 * @param {Matcher} matches
 * @param {"total" | "base_total"} width
 */
export function estimatedShare(root, model, matches, width) {
  let seen = 0;
  let unseen = 0;
  walk(root, (box) => {
    const found = box !== root && matches(box.symbol);
    if (found) seen += box.size;
    else unseen += box.pruned;
    return !found;
  });
  let [selfSum, totals, largest] = [0, 0, 0];
  for (const symbol of model.symbols.slice(1).filter(matches)) {
    const total = Math.abs(Number(symbol[width]));
    selfSum += Math.abs(Number(width === "total" ? symbol.self : symbol.base_self));
    totals += total;
    largest = Math.max(largest, total);
  }
  const min = unseen ? Math.max(seen, selfSum, largest) : seen;
  const max = Math.max(min, Math.min(seen + unseen, model.data.symbols_left_out ? Infinity : totals));
  return { min: min / root.size, max: max / root.size };
}
