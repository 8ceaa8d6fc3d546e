// The flame graph viewer: a component with a graph, a table of functions, and a function's callers and callees.
//
//     const viewer = new Viewer({ fetchView });
//     document.body.append(viewer.element);
//     viewer.setData(data); // again whenever there is newer data: the zoom and all else stay

import { boxFill, colorChoices, coloring } from "./colors.js";
import { describeBox } from "./describe.js";
import { fill, html, legendItem, NEUTRAL, refill } from "./dom.js";
import { exact, percent, quantity } from "./format.js";
import { Graph } from "./graph.js";
import { hotspotColumns, hotspotRows } from "./hotspots.js";
import { heaviestLeaves } from "./layout.js";
import { pathOf } from "./model.js";
import { changeAddress, readAddress } from "./page.js";
import { highlightsIn, matcher } from "./search.js";
import { TreeSource } from "./tree_source.js";
import { Table } from "./table.js";
import { breadcrumb, keyHelp, switches } from "./toolbar.js";

/** @typedef {import("./model.js").Box} Box */
/** @typedef {import("./model.js").FlameSymbol} FlameSymbol */
/** @typedef {typeof DEFAULT_STATE} ViewerState */
/** @typedef {Pick<ViewerState, "zoom" | "among">} Zoom */

// What the viewer shows, which it keeps in the address. The data's `start` overrides these.
const DEFAULT_STATE = {
  zoom: /** @type {string[]} */ ([]), // the keys of the boxes on the way to the zoomed one
  among: /** @type {string[]} */ ([]), // the first and the last of its children to show, after a zoom into narrow ones
  whole: false, // whether a viewer with a subject shows the whole profile
  invert: false,
  heaviest: false, // whether the top-down graph goes by size, as the inverted one always does
  leaves: "heaviest", // or "all": the inverted graph's roots, where they are too many to read
  layout: "icicle", // or "flame"
  color: "package",
  width: "after", // or "before", in a differential graph
  search: "",
  function: "", // the one whose callers and callees are shown
  sort: "self",
};

/** @typedef {{source: TreeSource, state: ViewerState, width: import("./tree_source.js").Width}} Shown */

/**
 * @typedef {object} ViewerOptions
 * @property {import("./tree_source.js").FetchView} [fetchView] gets the views that the data lacks, and what was pruned
 * @property {string} [prefix] of its parameters in the address
 * @property {Partial<ViewerState>} [start] overrides the data's
 * @property {string} [subject] the function that the page is about, at which the graph starts
 * @property {boolean} [graphOnly] leaves out the table
 */

export class Viewer {
  /** @param {ViewerOptions} options */
  constructor(options = {}) {
    this.options = options;
    /** @type {TreeSource | null} */
    this.source = null;
    /** @type {Partial<ViewerState>} what the user has chosen */
    this.choices = readAddress(DEFAULT_STATE, options.prefix);
    /** @type {FlameSymbol | null} the row under the pointer */
    this.pointed = null;
    /** @type {Zoom[]} of the callers and of the callees */
    this.sandwichZooms = [];
    this.failure = "";
    /** @type {unknown[]} what the table was last made from */
    this.tableInputs = [];

    const input = (/** @type {any} */ event) => this.change({ search: event.target.value });
    this.search = html("input", { type: "search", placeholder: "Search  /", "aria-label": "Search", input });
    this.matched = html("output", { class: "matched" });
    this.switches = html("div", { class: "switches" });
    this.crumbs = html("nav", { class: "crumbs", "aria-label": "Zoom" });
    this.legend = html("ul", { class: "legend" });
    this.note = html("p", { class: "note" });
    this.graph = this.newGraph("Flame graph", (zoom) =>
      this.change({ ...zoom, ...(this.topLeaves().length > 0 && !zoom.zoom.length && { leaves: "all" }) }),
    );
    // The sandwich view shows the chosen function's callers and callees.
    this.sandwich = ["Callers", "Callees"].map((label, side) =>
      this.newGraph(label, (zoom) => {
        this.sandwichZooms[side] = zoom;
        this.drawGraphs();
      }),
    );
    this.sandwichHeading = html("header");
    this.sandwichPanel = html("section", { class: "relatives", hidden: true }, this.sandwichHeading);
    for (const { element } of this.sandwich) {
      this.sandwichPanel.append(html("div", {}, html("h5", {}, element.getAttribute("aria-label")), element));
    }
    /** @type {Table<FlameSymbol>} */
    this.table = new Table({
      sort: (sort) => this.change({ sort }),
      choose: ({ name, is_label }) =>
        this.change(is_label ? { search: name } : { function: name === this.shown?.state.function ? "" : name }),
      point: (symbol) => {
        this.pointed = symbol;
        this.drawGraphs();
      },
    });
    this.element = this.assemble();
  }

  assemble() {
    addEventListener("themechange", () => this.render());
    addEventListener("popstate", () => this.followAddress());
    const toolbar = html("div", { class: "toolbar" }, this.switches, this.matched, this.search, keyHelp());
    const main = html("div", { class: "main" }, this.crumbs, this.graph.element, this.legend, this.note);
    main.append(this.sandwichPanel);
    const table = !this.options.graphOnly && html("aside", { class: "hotspots" }, this.table.element);
    const attributes = { class: "viewer", keydown: (/** @type {KeyboardEvent} */ event) => this.press(event) };
    return html("div", attributes, toolbar, html("div", { class: "panes" }, main, table));
  }

  followAddress() {
    this.choices = readAddress(DEFAULT_STATE, this.options.prefix);
    this.render();
  }

  /** Drops the choices that name a part of the data, before it gets data about something else. */
  forget() {
    const { zoom, among, whole } = DEFAULT_STATE;
    changeAddress({ zoom, among, whole, function: "" }, DEFAULT_STATE, false, this.options.prefix);
    this.followAddress();
  }

  /**
   * @param {string} label
   * @param {(zoom: Zoom) => void} zoomTo
   * @returns {Graph}
   */
  newGraph(label, zoomTo) {
    /** @type {Graph} */
    const graph = new Graph(label, {
      zoom: ({ box, kind, among = [] }) => {
        if (kind === "pruned" && box === graph.scene?.zoom) this.source?.refine(box);
        zoomTo({ zoom: pathOf(box), among });
      },
      select: ({ symbol, values }) => values.symbol && !symbol.is_label && this.change({ function: symbol.name }),
      describe: (place, isTapped) => this.describe(place, place.box === graph.scene?.zoom, isTapped),
      point: (box) => this.table.mark((symbol) => symbol.key === box?.symbol.key),
    });
    return graph;
  }

  /** @param {import("./model.js").FlameData} data */
  setData(data) {
    const source = new TreeSource(data, this.options.fetchView, (error) => {
      if (source !== this.source) return;
      this.failure = error ? `Could not load more: ${error.message}` : "";
      this.render();
    });
    this.source = source;
    this.failure = "";
    this.render();
  }

  /** What to show: the user's choices as far as the data allows them. Null before there is data. */
  get shown() {
    const { source } = this;
    if (!source) return null;
    const { data } = source.model;
    const start = { ...DEFAULT_STATE, ...data.start, ...this.options.start };
    const state = { ...start, ...this.choices };
    if (!colorChoices(data).some(([name]) => name === state.color)) state.color = data.start.color;
    if (!data.base) state.width = start.width;
    return /** @type {const} */ ({ source, start, state, width: state.width === "before" ? "base_total" : "total" });
  }

  /** @param {Partial<ViewerState>} changes */
  change(changes) {
    if (!this.shown) return;
    if ("zoom" in changes || "heaviest" in changes || "width" in changes) changes = { among: [], ...changes };
    if ("invert" in changes) changes = { ...changes, leaves: DEFAULT_STATE.leaves };
    Object.assign(this.choices, changes);
    if ("function" in changes) this.sandwichZooms = [];
    changeAddress(changes, this.shown.start, "zoom" in changes || "function" in changes, this.options.prefix);
    this.render();
  }

  render() {
    const { shown } = this;
    if (!shown) return;
    const { source, state } = shown;
    if (this.search.value !== state.search) this.search.value = state.search;
    refill(
      this.switches,
      ...switches(source.model.data, state, (changes) => this.change(changes), Boolean(this.options.subject)),
    );
    this.renderSandwichHeading(shown);
    this.renderMain(shown);
    this.drawGraphs();
    if (!this.options.graphOnly) this.renderTable(shown);
    this.element.setAttribute("aria-busy", String(source.pending > 0));
  }

  /** @param {Shown} shown */
  renderTable({ source: { model }, state }) {
    const { search, sort, function: chosen } = state;
    const inputs = [model, search, sort, chosen];
    if (inputs.every((input, at) => input === this.tableInputs[at])) return;
    this.tableInputs = inputs;
    const rows = hotspotRows(model).filter(search ? matcher(search) : () => true);
    this.table.show(hotspotColumns(model), rows, sort, (symbol) => symbol.name === chosen);
  }

  /** @param {ViewerState} state */
  mainView({ invert, whole }) {
    return { invert, function: (!whole && this.options.subject) || "" };
  }

  /** The boxes that the main graph is narrowed to, if it is inverted and could not be read whole. */
  topLeaves() {
    const { shown } = this;
    if (!shown) return [];
    const { source, state, width } = shown;
    const which = this.mainView(state);
    const isWhole = which.invert && !which.function && !state.zoom.length && !state.among.length;
    const tree = isWhole && state.leaves !== "all" && source.tree(which, width);
    return tree ? heaviestLeaves(tree.root, this.graph.element.clientWidth || innerWidth) : [];
  }

  /** @param {Shown} shown */
  renderMain({ source, state, width }) {
    const which = this.mainView(state);
    const tree = source.tree(which, width);
    if (!tree) return void fill(this.note, this.failure);
    const zoom = source.zoom(tree, which, width, state.zoom);
    const top = this.topLeaves();
    const topShare = percent(top.reduce((sum, it) => sum + it.size, 0) / tree.root.size);
    const part = top.length
      ? `the ${top.length} heaviest, ${topShare} of it`
      : state.among.length
        ? "narrow boxes"
        : "";
    const leaves = top.length > 0 && { leaves: "all" };
    refill(this.crumbs, ...breadcrumb(zoom, part, (changes) => this.change({ ...changes, ...leaves })));
    const { legend } = coloring(state.color, source.model, tree.root, false);
    fill(this.legend, ...legend.map((entry) => legendItem({ ...entry, color: boxFill(entry.color) })));
    fill(this.note, this.failure || this.noteOn(source, tree));
    fill(this.matched);
    if (!state.search || !tree.root.size) return;
    const { min, max } = source.matched(tree, matcher(state.search), width);
    const range = percent(min) === percent(max) ? percent(min) : `${percent(min)} to ${percent(max)}`;
    fill(this.matched, max ? `${range} matched` : "No match");
  }

  /**
   * @param {TreeSource} source
   * @param {import("./model.js").Tree} tree
   */
  noteOn({ model: { data }, fetchView }, { root, view }) {
    const remedy = fetchView ? "Zoom in to load them." : "Every total includes them.";
    const threshold = view.min_fraction ? ` under ${Number((100 * view.min_fraction).toPrecision(2))}%` : "";
    const notes = [
      !root.size && "There are no samples in this selection.",
      data.height && `Leaves are as tall as their ${data.height.metric}, scaled to the largest in view.`,
      view.pruned && `Branches${threshold} are pruned (${exact(view.pruned)}, shown hatched). ${remedy}`,
      data.symbols_left_out > 0 &&
        !this.options.graphOnly &&
        `The ${exact(data.symbols_left_out)} smallest functions are not listed.`,
    ];
    return notes.filter(Boolean).join(" ");
  }

  /** @param {Shown} shown */
  renderSandwichHeading({ source, state, width }) {
    this.sandwichPanel.hidden = !state.function;
    if (!state.function) return;
    const { data, symbols } = source.model;
    const values = source.tree({ invert: false, function: state.function }, width)?.root.values;
    const amount = (/** @type {import("./format.js").Amount} */ value) =>
      `${quantity(value, data.unit)} (${percent(Number(value) / Number(symbols[0].total))})`;
    const missing = source.pending ? "Loading…" : "This page does not hold its callers and callees.";
    this.sandwichPanel.classList.toggle("missing", !values);
    refill(
      this.sandwichHeading,
      html("h4", {}, state.function.slice(0, 1000)),
      html("small", {}, values ? `total ${amount(values.total)}` : missing),
      html("button", { class: "quiet", "aria-label": "Close", click: () => this.change({ function: "" }) }, "✕"),
    );
  }

  drawGraphs() {
    if (!this.shown) return;
    const { source, state, width } = this.shown;
    const { subject } = this.options;
    const searched = state.search ? matcher(state.search) : null;
    const name = this.pointed?.name ?? (searched ? "" : state.function || subject);
    /**
     * @param {Graph} graph
     * @param {import("./tree_source.js").ViewKey} which
     * @param {Zoom} zoomed
     * @param {boolean} upward
     */
    const draw = (graph, which, { zoom: path, among }, upward) => {
      const tree = source.tree(which, width);
      if (!tree) return;
      const zoom = source.zoom(tree, which, width, path);
      const colors = coloring(state.color, source.model, tree.root, which.function === subject);
      const colorOf = (/** @type {Box} */ box) => (box.parent || which.function ? colors.of(box) : NEUTRAL);
      const named = name && !which.function && ((/** @type {{name: string}} */ it) => it.name === name);
      // All of a function's own graph belongs to a search that finds the function.
      const matches = which.function && searched?.(tree.root.symbol) ? null : named || searched;
      const highlights = matches && highlightsIn(tree, matches);
      graph.show({ zoom, among, heaviest: state.heaviest || which.invert, upward, colorOf, highlights });
    };
    const top = this.topLeaves().map((box) => box.symbol.key);
    const among = top.length ? [top[0], top[top.length - 1]] : state.among;
    draw(this.graph, this.mainView(state), { zoom: state.zoom, among }, state.layout === "flame");
    if (!state.function) return;
    for (const [side, graph] of this.sandwich.entries()) {
      draw(graph, { invert: side === 0, function: state.function }, this.sandwichZooms[side] ?? DEFAULT_STATE, false);
    }
  }

  /**
   * @param {import("./layout.js").Placed} place
   * @param {boolean} isZoomed whether its box is the zoomed one
   * @param {boolean} isTapped
   */
  describe({ box, kind }, isZoomed, isTapped) {
    if (!this.shown) return [];
    const { source, state, width } = this.shown;
    const [all] = source.model.symbols;
    const invite = (/** @type {string} */ to) =>
      html("p", { class: "place" }, `${isTapped ? "Tap again" : "Click"} to ${to}.`);
    if (kind === "narrow") return [html("h4", {}, "Boxes too narrow to draw"), invite("zoom in")];
    if (kind !== "pruned") {
      const zooms = isTapped && (!isZoomed || kind === "ancestor");
      return [...describeBox(box, all, state.color), zooms && invite(kind === "box" ? "zoom in" : "zoom out")];
    }
    const share = percent(box.pruned / Math.abs(Number(all[width])));
    const atZoom = source.fetchView ? invite("load more of them") : html("p", {}, "This page does not hold them.");
    return [
      html("h4", {}, `${quantity(box.pruned, box.data.unit)} (${share}) in pruned branches`),
      isZoomed ? atZoom : invite("zoom in"),
    ];
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const state = this.shown?.state;
    const { key, target } = event;
    const isTyping = target instanceof HTMLInputElement || target instanceof HTMLSelectElement;
    if (!state || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    if (key === "Escape") {
      const closes = state.function && !isTyping;
      this.change(closes ? { function: "" } : state.search || isTyping ? { search: "" } : { zoom: [] });
      this.graph.element.focus({ preventScroll: true });
    } else if (isTyping) return;
    else if (key === "/") this.search.select();
    else if (key === "i") this.change({ invert: !state.invert, zoom: [] });
    else if (key === "f") this.change({ layout: state.layout === "flame" ? "icicle" : "flame" });
    else return;
    event.preventDefault();
  }
}
