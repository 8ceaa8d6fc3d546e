// The explorer's flame graph tab. The viewer keeps its zoom, search and direction when it gets new data.

import { ask } from "./explorer_api.js";
import { viewQuery } from "./explorer_state.js";
import { Viewer } from "./viewer.js";

// About a pixel. Zooming in fetches what this prunes.
export const MIN_FRACTION = 0.001;

/** @returns {import("./explorer_panels.js").Panel & {viewer: Viewer}} */
export function flamePanel() {
  let shown = { query: {} };
  /** @type {import("./tree_source.js").FetchView} */
  const fetchView = (wanted) => ask("flame", { ...shown.query, ...wanted });
  const viewer = new Viewer({ fetchView, start: { invert: false, function: "" } });
  return {
    title: "Flame graph",
    viewer,
    async load(state) {
      const { by, height, granularity } = state;
      const shape = { by, height, granularity, format: "view", min_fraction: MIN_FRACTION };
      const query = { ...viewQuery(state), ...shape };
      const data = await ask("flame", { ...query, invert: Boolean(viewer.choices.invert) });
      const total = data.symbols[0][data.symbol_columns.indexOf("total")];
      return { ...data, query, total, etag: data.etag + JSON.stringify(query) };
    },
    draw(data) {
      shown = data;
      viewer.setData(data);
      return viewer.element;
    },
  };
}
