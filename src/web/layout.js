// Where the boxes of a tree go. Rows count from the root, whichever way the graph is drawn.

import { boxesFromRoot } from "./model.js";

/** @typedef {import("./model.js").Box} Box */

/**
 * @typedef {object} Placed
 * @property {Box} box
 * @property {"box" | "ancestor" | "narrow" | "pruned"} kind the last two stand for some of the children of `box`
 * @property {number} x
 * @property {number} width
 * @property {number} y
 * @property {number} height
 * @property {string[]} [among] of a narrow mark: the keys of the first and the last child that it stands for
 */

/**
 * @typedef {object} Arrangement
 * @property {Box} zoom
 * @property {string[]} among if not empty, only the zoomed box's children from the first key to the second are shown
 * @property {boolean} heaviest whether siblings go by size, instead of by name
 */

export const ROW_HEIGHT = 20;
const MAX_LEAF_HEIGHT = 8 * ROW_HEIGHT;
const MIN_BOX_WIDTH = 1.5;
const READABLE_WIDTH = 100;
// So zooming into a mark always makes its boxes several times as wide.
const MAX_MARK_WIDTH = 60;

/**
 * @param {Box} box
 * @param {Placed["kind"]} kind
 * @param {number} x
 * @param {number} width
 * @returns {Placed}
 */
function placed(box, kind, x, width) {
  const row = kind === "narrow" || kind === "pruned" ? box.depth + 1 : box.depth;
  return { box, kind, x, width, y: row * ROW_HEIGHT, height: ROW_HEIGHT };
}

/**
 * Each run of children too narrow to see becomes a mark, so that it is not mistaken for the parent's own time.
 * @param {Placed} parent
 * @param {Box[]} children
 * @param {number} scale
 * @param {Placed[]} out
 * @returns {number} where the last child ends
 */
function placeChildren({ box, x }, children, scale, out) {
  let run = { x, among: /** @type {string[]} */ ([]) };
  const endRun = () => {
    if (x - run.x >= 0.5) out.push({ ...placed(box, "narrow", run.x, x - run.x), among: run.among });
    run = { x, among: [] };
  };
  for (const child of children) {
    const width = child.size * scale;
    if (width >= MIN_BOX_WIDTH || x - run.x >= MAX_MARK_WIDTH) endRun();
    if (width >= MIN_BOX_WIDTH) {
      out.push(placed(child, "box", x, width));
      run.x += width;
    } else run.among = [run.among[0] ?? child.symbol.key, child.symbol.key];
    x += width;
  }
  endRun();
  return x;
}

/**
 * Adds to each leaf's row a height in proportion to its second metric.
 * @param {Placed[]} all
 */
function raiseLeaves(all) {
  const leaves = all.filter(({ kind, box }) => kind === "box" && !box.pruned && box.children.every((it) => !it.size));
  const amount = (/** @type {Placed} */ leaf) => Math.abs(Number(leaf.box.values.height));
  const largest = leaves.reduce((max, leaf) => Math.max(max, amount(leaf)), 0);
  if (largest > 0) for (const leaf of leaves) leaf.height += ((MAX_LEAF_HEIGHT - ROW_HEIGHT) * amount(leaf)) / largest;
}

/**
 * An inverted graph of a large program has thousands of thin roots. If not even the heaviest could be read, this gives
 * those that can be, at the full width; otherwise none.
 * @param {Box} root
 * @param {number} width
 */
export function heaviestLeaves(root, width) {
  const count = Math.max(3, Math.floor(width / READABLE_WIDTH));
  const sorted = root.children.toSorted((a, b) => b.size - a.size);
  return sorted.length > count && (width * sorted[0].size) / root.size < READABLE_WIDTH ? sorted.slice(0, count) : [];
}

/**
 * The zoomed box, or the chosen run of its children, fills the width below its ancestors.
 * @param {Arrangement} arrangement
 * @param {number} width
 */
export function layOut({ zoom, among, heaviest }, width) {
  const childrenOf = (/** @type {Box} */ box) =>
    heaviest ? box.children.toSorted((a, b) => b.size - a.size) : box.children;
  const siblings = among.length ? childrenOf(zoom) : [];
  const [first, last] = among.map((key) => siblings.findIndex((it) => it.symbol.key === key));
  const run = first >= 0 && last >= first ? siblings.slice(first, last + 1) : [];
  const runSize = run.reduce((sum, it) => sum + it.size, 0);
  const scale = width / (runSize || zoom.size);
  const all = boxesFromRoot(zoom).map((box) => placed(box, box === zoom && !runSize ? "box" : "ancestor", 0, width));
  if (runSize) placeChildren(all[all.length - 1], run, scale, all);
  for (let next = 0; zoom.size > 0 && next < all.length; next++) {
    const { box, kind } = all[next];
    if (kind !== "box") continue;
    const end = placeChildren(all[next], childrenOf(box), scale, all);
    if (box.pruned * scale >= 0.5) all.push(placed(box, "pruned", end, box.pruned * scale));
  }
  if (zoom.data.height) raiseLeaves(all);
  return all;
}
