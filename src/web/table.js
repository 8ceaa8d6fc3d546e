// A table that sorts by any column and shows its rows a page at a time.

import { html, refill } from "./dom.js";
import { exact, percent, quantity } from "./format.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} name in the address, and the class of its cells
 * @property {string} heading
 * @property {(row: Row) => import("./dom.js").Child} cell
 * @property {(row: Row) => number | string} [order] numbers sort from the largest, and text from A
 */

const PAGE_ROWS = 50;

/**
 * An amount and its share, over a bar that is full for the largest row.
 * @template {Record<"self" | "total", import("./format.js").Amount>} Row
 * @param {"self" | "total"} name
 * @param {Row[]} rows
 * @param {string} unit
 * @param {(row: Row) => number} shareOf
 * @returns {Column<Row>}
 */
export function amountColumn(name, rows, unit, shareOf) {
  const order = (/** @type {Row} */ row) => Number(row[name]);
  const largest = rows.reduce((max, row) => Math.max(max, Math.abs(order(row))), 0);
  const cell = (/** @type {Row} */ row) => {
    const parts = [html("small", {}, quantity(row[name], unit)), html("span", {}, percent(shareOf(row)))];
    const style = `--part:${Math.abs(order(row)) / largest || 0}`;
    return html("div", { class: "meter", title: `${exact(row[name])} ${unit}`, style }, ...parts);
  };
  return { name, heading: name === "self" ? "Self" : "Total", cell, order };
}

/** @template Row */
export class Table {
  /**
   * @param {{sort: (sort: string) => void, choose: (row: Row) => void, point?: (row: Row | null) => void}} hooks
   * @param {number} limit how many rows it shows at first
   */
  constructor(hooks, limit = PAGE_ROWS) {
    this.hooks = hooks;
    this.limit = limit;
    /** @type {Map<Row, HTMLElement>} */
    this.shown = new Map();
    this.element = html("div", { class: "table", pointerleave: () => hooks.point?.(null) });
  }

  /**
   * @param {(Column<Row> | false | undefined)[]} offered the columns
   * @param {Row[]} rows
   * @param {string} sort a column's name; a `-` before it reverses the order
   * @param {(row: Row) => boolean} isChosen
   */
  show(offered, rows, sort, isChosen = () => false) {
    const columns = offered.filter((column) => typeof column === "object");
    const sign = sort.startsWith("-") ? -1 : 1;
    const order = columns.find((column) => column.name === sort.replace(/^-/, ""))?.order ?? (() => 0);
    const keyed = rows.map((row) => ({ row, key: order(row) }));
    const isText = typeof keyed[0]?.key === "string";
    keyed.sort((a, b) => sign * (isText ? 1 : -1) * (a.key < b.key ? -1 : a.key > b.key ? 1 : 0));
    const direction = isText === sign > 0 ? "ascending" : "descending";
    const headings = columns.map((column) => this.heading(column, sort, direction));
    this.shown = new Map(keyed.slice(0, this.limit).map(({ row }) => [row, this.line(columns, row, isChosen(row))]));
    const more = () => {
      this.limit *= 4;
      this.show(columns, rows, sort, isChosen);
    };
    refill(
      this.element,
      html("table", {}, html("thead", {}, html("tr", {}, ...headings)), html("tbody", {}, ...this.shown.values())),
      rows.length > this.limit &&
        html("button", { class: "quiet more", click: more }, `More of the ${exact(rows.length)}`),
      rows.length === 0 && html("p", { class: "empty" }, "No function to list."),
    );
  }

  /**
   * @param {Column<Row>} column
   * @param {string} sort
   * @param {string} direction
   */
  heading({ name, heading, order }, sort, direction) {
    const click = () => this.hooks.sort(sort === name ? `-${name}` : name);
    const attributes = { class: name, scope: "col", "aria-sort": sort.replace(/^-/, "") === name && direction };
    return html("th", attributes, order ? html("button", { click }, heading) : heading);
  }

  /**
   * @param {Column<Row>[]} columns
   * @param {Row} row
   * @param {boolean} isChosen
   */
  line(columns, row, isChosen) {
    const attributes = {
      tabindex: 0,
      "aria-current": isChosen && "true",
      click: (/** @type {any} */ event) => event.target.closest("a") || this.hooks.choose(row),
      pointerenter: () => this.hooks.point?.(row),
      keydown: (/** @type {KeyboardEvent} */ event) =>
        event.key === "Enter" && event.target === event.currentTarget && this.hooks.choose(row),
    };
    return html("tr", attributes, ...columns.map((column) => html("td", { class: column.name }, column.cell(row))));
  }

  /** @param {(row: Row) => boolean} isMarked */
  mark(isMarked) {
    for (const [row, line] of this.shown) line.classList.toggle("marked", isMarked(row));
  }
}
