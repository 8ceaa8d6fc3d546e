// The explorer's flame graph tab. The viewer keeps its zoom, search and direction when it gets new data.

import { ask } from "./explorer_api.js";
import { baseQuery, windowQuery } from "./explorer_state.js";
import { Viewer } from "./viewer.js";

// About a pixel. Zooming in fetches what this prunes.
const MIN_FRACTION = 0.001;

/**
 * @param {() => void} outdated called when a part that was fetched is newer than the graph that it goes into
 * @returns {import("./explorer_panels.js").Panel & {viewer: Viewer}}
 */
export function flamePanel(outdated) {
  let shown = { query: {}, revision: 0 };
  let lastOutdated = "";
  /** @type {import("./tree_source.js").FetchView} */
  const fetchView = async (wanted) => {
    const { query, revision } = shown;
    const part = await ask("flame", { ...query, ...wanted });
    if (part.revision !== revision && lastOutdated !== location.hash) {
      lastOutdated = location.hash;
      outdated();
    }
    return part;
  };
  const viewer = new Viewer({ fetchView, start: { invert: false, function: "" } });
  return {
    title: "Flame graph",
    viewer,
    async load(state) {
      const { by, height, granularity } = state;
      const shape = { by, height, granularity, format: "view", min_fraction: MIN_FRACTION };
      const query = { ...windowQuery(state), ...baseQuery(state), ...shape };
      const data = await ask("flame", { ...query, invert: Boolean(viewer.choices.invert) });
      const total = data.symbols[0][data.symbol_columns.indexOf("total")];
      return { ...data, query, total, base_profiles: data.base?.profiles, etag: data.etag + JSON.stringify(query) };
    },
    draw(data) {
      shown = data;
      viewer.setData(data);
      return viewer.element;
    },
  };
}
