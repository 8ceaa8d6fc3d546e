// The page that `profdb flame` writes.

import { comparisonBanner } from "./comparison.js";
import { html } from "./dom.js";
import { counted, percent, period, quantity } from "./format.js";
import { embeddedData, pageHeader, warningList } from "./page.js";
import { Viewer } from "./viewer.js";

/** @param {import("./model.js").FlameData} data */
function flameFacts(data) {
  const { first_time, last_time, unfiltered_total } = data;
  const total = data.symbols[0][data.symbol_columns.indexOf("total")];
  const part = unfiltered_total ? `, ${percent(Number(total) / Number(unfiltered_total))} of all` : "";
  return [
    html("b", {}, quantity(total, data.unit) + (data.aggregate === "sum" ? "" : ` (${data.aggregate})`) + part),
    counted(data.profiles, "profile"),
    first_time && last_time && period(first_time, last_time),
    ...data.filters.map((filter) => html("code", {}, filter)),
  ];
}

/** @param {import("./model.js").FlameData} data */
function showFlamePage(data) {
  const viewer = new Viewer();
  const header = pageHeader([data.title, html("small", {}, data.metric)], flameFacts(data));
  const verdict = "verdict" in data && comparisonBanner(data);
  document.body.append(html("main", { class: "app" }, header, verdict, warningList(data.warnings), viewer.element));
  viewer.setData(data);
  viewer.graph.element.focus({ preventScroll: true });
  addEventListener("keydown", (event) => event.target === document.body && viewer.press(event));
}

showFlamePage(embeddedData());
