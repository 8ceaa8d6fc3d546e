// Where the viewer's trees come from: the data that it was given, and a function that fetches more.

import { follow, graft, hasPruned, Model, pathOf } from "./model.js";
import { estimatedShare, exactShare } from "./search.js";

/** @typedef {import("./model.js").FlameData} FlameData */
/** @typedef {import("./model.js").Tree} Tree */
/** @typedef {{invert: boolean, function: string}} ViewKey an empty function is the whole profile */
/** @typedef {"total" | "base_total"} Width */

/**
 * Resolves to data whose one view is the one asked for, rooted at the end of the path: see profdb_flame_write.
 * @typedef {(wanted: ViewKey & {path: string[], routes: boolean, min_fraction?: number}) => Promise<FlameData>} FetchView
 */

// Each request for more of a box prunes this many times less.
const REFINEMENT = 5;

export class TreeSource {
  /**
   * @param {FlameData} data
   * @param {FetchView | undefined} fetchView
   * @param {(error?: Error) => void} changed called when a fetch ends
   */
  constructor(data, fetchView, changed) {
    this.model = new Model(data);
    this.fetchView = fetchView;
    this.changed = changed;
    /** @type {Map<string, Model | null>} each request, with its answer once that has come */
    this.fetched = new Map();
    /** @type {WeakMap<import("./model.js").Box, number>} the detail that it has: 0 is the usual for a zoomed box */
    this.filled = new WeakMap();
    /** @type {WeakMap<import("./model.js").Box, number>} the detail that the user asked for */
    this.refined = new WeakMap();
    this.pending = 0;
  }

  /**
   * Fetches a view once. Returns it if it has arrived, and calls `changed` when it does.
   * @param {ViewKey} which
   * @param {string[]} path
   * @param {{routes?: boolean, min_fraction?: number}} more `routes` asks for the search tree too
   */
  request(which, path, more = {}) {
    const wanted = { invert: which.invert, function: which.function, path, routes: false, ...more };
    const key = JSON.stringify(wanted);
    if (this.fetchView && !this.fetched.has(key)) {
      this.fetched.set(key, null);
      this.pending++;
      this.fetchView(wanted)
        .then((data) => void this.fetched.set(key, new Model(data)))
        .catch((error) => error)
        .then((error) => {
          this.pending--;
          this.changed(error);
        });
    }
    return this.fetched.get(key);
  }

  /**
   * @param {ViewKey} which
   * @param {Width} width
   */
  tree(which, width) {
    return this.model.tree(which, width) ?? this.request(which, [])?.tree(which, width);
  }

  /**
   * The least and the most that the matching samples can weigh, as parts of the whole.
   * @param {Tree} shown a tree of the whole profile
   * @param {import("./search.js").Matcher} matches
   * @param {Width} width
   */
  matched(shown, matches, width) {
    const forward = { invert: false, function: "" };
    const { root, view } = this.model.tree(forward, width) ?? shown;
    const searchable =
      view.pruned && (this.model.data.routes ? this.model : this.request(forward, [], { routes: true }));
    return searchable && searchable.data.routes
      ? exactShare(searchable, matches, width)
      : estimatedShare(root, this.model, matches, width);
  }

  /**
   * The box at the end of a path, or as far along it as is known yet, with what was pruned below it fetched.
   * @param {Tree} tree
   * @param {ViewKey} which
   * @param {Width} width
   * @param {string[]} path
   */
  zoom(tree, which, width, path) {
    let box = follow(tree.root, path);
    while (this.fetchView) {
      const detail = this.refined.get(box) ?? (box.parent ? 0 : -1);
      if (detail <= (this.filled.get(box) ?? -1) || !hasPruned(box)) break;
      const finer = { min_fraction: (tree.view.min_fraction ?? 0) / REFINEMENT ** detail };
      const model = this.request(which, pathOf(box), detail ? finer : {});
      if (!model) break;
      this.filled.set(box, detail);
      graft(box, model.buildTree(model.data.views[0], width));
      box = follow(tree.root, path);
    }
    return box;
  }

  /**
   * Makes the next `zoom` to this box fetch smaller branches than it has.
   * @param {import("./model.js").Box} box
   */
  refine(box) {
    this.refined.set(box, (this.filled.get(box) ?? 0) + 1);
  }
}
