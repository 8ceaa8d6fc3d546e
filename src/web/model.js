// A flame graph's data, which docs/pages.md describes, and the trees of boxes made from it.

/** @typedef {import("./format.js").Amount} Amount */

/**
 * @typedef {object} FlameData
 * @property {string} title
 * @property {string[]} filters
 * @property {string | null} metric
 * @property {string} unit
 * @property {string} aggregate
 * @property {number} profiles
 * @property {string | null} first_time
 * @property {string | null} last_time
 * @property {Amount | null} [unfiltered_total]
 * @property {string[]} warnings
 * @property {{invert: boolean, layout: string, color: string, function: string}} start
 * @property {boolean} by_line
 * @property {{metric: string, unit: string}} [height]
 * @property {{factor: number, by_share: boolean}} [base] absent if the base has no samples
 * @property {Split[]} splits
 * @property {string[]} [leases]
 * @property {[string, string][]} packages each name and colour
 * @property {string[]} files
 * @property {string[]} symbol_columns
 * @property {any[][]} symbols
 * @property {number} symbols_left_out
 * @property {string[]} node_columns
 * @property {View[]} views
 * @property {string} [routes] the packed search tree; see search.js
 */

/**
 * @typedef {object} Split a way of dividing each box's weight: by category, or by a label's values
 * @property {string} name "category" or "label:KEY", which is also its column
 * @property {string[]} values
 * @property {string[]} colors
 */

/**
 * @typedef {object} View
 * @property {boolean} [invert]
 * @property {string} [function]
 * @property {number} [min_fraction]
 * @property {number} [pruned]
 * @property {any[][]} nodes in preorder
 */

/**
 * @typedef {object} Sums
 * @property {Amount} self
 * @property {Amount} total
 * @property {Amount} [base_self]
 * @property {Amount} [base_total]
 */

/**
 * @typedef {Sums & {key: string, name: string, file: string, line: number, package: string, color: string,
 *   category: number | null, is_label: number}} FlameSymbol
 */

/**
 * @typedef {object} Box
 * @property {FlameSymbol} symbol
 * @property {Sums & Record<string, any>} values by the names in `node_columns`
 * @property {FlameData} data which the indexes in `values` refer to
 * @property {View} view
 * @property {Box | null} parent
 * @property {Box[]} children
 * @property {number} depth
 * @property {number} size what sets its width: the total, but with negative values counted by their magnitude
 * @property {number} pruned the size of the children that the data leaves out
 */

/** @typedef {{root: Box, view: View}} Tree */

/**
 * @param {string[]} columns
 * @param {any[]} row
 */
function record(columns, row) {
  /** @type {any} */
  const made = {};
  for (let column = 0; column < columns.length; column++) made[columns[column]] = row[column];
  return made;
}

export class Model {
  /** @param {FlameData} data */
  constructor(data) {
    this.data = data;
    /** @type {FlameSymbol[]} */
    this.symbols = data.symbols.map((row) => {
      const symbol = record(data.symbol_columns, row);
      symbol.file = data.files[symbol.file];
      [symbol.package, symbol.color] = data.packages[symbol.package];
      symbol.key = data.by_line && !symbol.is_label ? `${symbol.name} ${symbol.file}:${symbol.line}` : symbol.name;
      return symbol;
    });
    /** @type {Map<string, Tree>} */
    this.trees = new Map();
  }

  /**
   * @param {{invert: boolean, function: string}} which
   * @param {"total" | "base_total"} width
   * @returns {Tree | undefined}
   */
  tree(which, width) {
    const key = JSON.stringify([which.invert, which.function, width]);
    const view = this.data.views.find((it) => !it.invert === !which.invert && (it.function ?? "") === which.function);
    if (view && !this.trees.has(key)) this.trees.set(key, { root: this.buildTree(view, width), view });
    return this.trees.get(key);
  }

  /**
   * @param {View} view
   * @param {"total" | "base_total"} width
   */
  buildTree(view, width) {
    /** @type {Box[]} */
    const path = [];
    const boxes = view.nodes.map((row) => {
      const values = record(this.data.node_columns, row);
      const { depth } = values;
      const parent = path[depth - 1] ?? null;
      const symbol =
        values.symbol || !view.function ? this.symbols[values.symbol] : { ...this.symbols[0], name: view.function };
      path[depth] = { symbol, values, data: this.data, view, parent, children: [], depth, size: 0, pruned: 0 };
      parent?.children.push(path[depth]);
      return path[depth];
    });
    for (const box of boxes.reverse()) measure(box, width, Boolean(view.pruned));
    return path[0];
  }
}

/**
 * @param {Box} box whose children are measured
 * @param {"total" | "base_total"} width
 * @param {boolean} mayBePruned
 */
function measure(box, width, mayBePruned) {
  const self = Number(box.values[width === "total" ? "self" : "base_self"]);
  let rest = Number(box.values[width]) - self;
  box.size = Math.abs(self);
  for (const child of box.children) {
    rest -= Number(child.values[width]);
    box.size += child.size;
  }
  // Means and rates are rounded to ten figures, so a tiny remainder is not a pruned branch.
  box.pruned = mayBePruned && Math.abs(rest) > 1e-8 * box.size ? Math.abs(rest) : 0;
  box.size += box.pruned;
}

/**
 * Visits a subtree, parents first. Returning false passes over a box's descendants.
 * @param {Box} root
 * @param {(box: Box) => boolean | void} visit
 */
export function walk(root, visit) {
  const waiting = [root];
  for (let box = waiting.pop(); box; box = waiting.pop()) {
    if (visit(box) !== false) for (const child of box.children) waiting.push(child);
  }
}

/** @param {Box} root */
export function hasPruned(root) {
  let found = false;
  walk(root, (box) => !(found ||= box.pruned > 0));
  return found;
}

/**
 * Replaces a box's descendants with those of `fuller`, a less pruned copy of the same box.
 * @param {Box} box
 * @param {Box} fuller
 */
export function graft(box, fuller) {
  walk(fuller, (below) => void (below.depth += box.depth));
  for (const child of fuller.children) child.parent = box;
  Object.assign(box, { children: fuller.children, pruned: fuller.pruned });
  const gained = fuller.size - box.size;
  for (const above of boxesFromRoot(box)) above.size += gained;
}

/**
 * The boxes from the root to this one.
 * @param {Box} box
 */
export function boxesFromRoot(box) {
  const boxes = [box];
  for (let above = box.parent; above; above = above.parent) boxes.push(above);
  return boxes.reverse();
}

/**
 * What follows a box's name: its line, if boxes are lines.
 * @param {Pick<Box, "symbol" | "data">} box
 */
export function lineSuffix({ symbol, data }) {
  return data.by_line && symbol.line ? `:${symbol.line}` : "";
}

/** @param {Box} box */
export function pathOf(box) {
  return boxesFromRoot(box)
    .slice(1)
    .map((above) => above.symbol.key);
}

/**
 * The box at the end of the path, or as far along it as the tree goes.
 * @param {Box} root
 * @param {string[]} path
 */
export function follow(root, path) {
  let box = root;
  for (const key of path) {
    const child = box.children.find((it) => it.symbol.key === key && it.size > 0);
    if (!child) break;
    box = child;
  }
  return box;
}

/**
 * A split's column as pairs of a value's index and its amount, largest first.
 * @param {number | Amount[] | null | undefined} cell a single index means that its value has the whole
 * @param {Amount} whole
 * @returns {[number, Amount][]}
 */
export function partsOf(cell, whole) {
  if (!Array.isArray(cell)) return typeof cell === "number" ? [[cell, whole]] : [];
  /** @type {[number, Amount][]} */
  const parts = [];
  for (let at = 0; at < cell.length; at += 2) parts.push([Number(cell[at]), cell[at + 1]]);
  return parts.sort((a, b) => Math.abs(Number(b[1])) - Math.abs(Number(a[1])));
}
