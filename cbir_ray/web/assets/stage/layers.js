// Pictures laid over the whole slide: the tissue mask and the heat map.

import { blob, route } from "../base/api.js";
import { toBase64 } from "../base/files.js";
import { state, watch } from "../base/state.js";
import { openSlide, viewer } from "./stage.js";

/** Keep a layer in step with `keys`. `path()` says where its picture is, or is false for none. */
function addLayer(keys, path, look) {
  let shown = null;
  let latest = null;
  const refresh = async () => {
    latest?.abort();
    latest = new AbortController();
    const { signal } = latest;
    if (shown) viewer.world.removeItem(shown);
    shown = null;
    if (!viewer.isOpen() || !path()) return;
    const url = `data:image/png;base64,${await toBase64(await blob(path(), { signal }))}`;
    if (signal.aborted) return;
    const success = ({ item }) => {
      if (signal.aborted) viewer.world.removeItem(item);
      else shown = item;
    };
    viewer.addSimpleImage({ url, width: openSlide().width, success, ...look });
  };
  viewer.addHandler("open", refresh);
  viewer.addHandler("close", () => latest?.abort());
  watch(keys, refresh);
}

// The mask is white on black, so multiplying shades what was not indexed.
addLayer(["showTissue"], () => state.showTissue && route`v1/slides/${state.slide}/mask`, {
  opacity: 0.45,
  compositeOperation: "multiply",
});

addLayer(
  ["showHeat", "counts"],
  () =>
    state.showHeat &&
    state.counts &&
    route`v1/sessions/${state.session.id}/heat-map?slide=${state.slide}`,
  { opacity: 0.7 },
);
