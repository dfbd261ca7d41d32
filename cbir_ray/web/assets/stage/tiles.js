// Feeds OpenSeadragon from the server's tile route.

import { backOff, blob, isTransient, route } from "../base/api.js";
import { report } from "../base/notices.js";

const TILE_SIDE = 512;
const failures = new WeakMap();

/** OpenSeadragon takes a tile that failed not to exist, and would never ask for it again. */
function askAgainLater(tile) {
  failures.set(tile, (failures.get(tile) ?? 0) + 1);
  const again = () => {
    tile.exists = true;
    // Setting the clip is a public way to have it look over its tiles.
    tile.tiledImage?.setClip(null);
  };
  setTimeout(again, backOff(failures.get(tile)));
}

export function tileSource({ id, width, height }) {
  // OpenSeadragon counts levels up from a single pixel; the server counts halvings.
  const maxLevel = Math.ceil(Math.log2(Math.max(width, height)));
  return {
    width,
    height,
    tileSize: TILE_SIDE,
    minLevel: Math.min(maxLevel, Math.log2(TILE_SIDE)),
    maxLevel,
    getTileUrl: (level, column, row) =>
      route`v1/slides/${id}/tile?level=${maxLevel - level}&column=${column}&row=${row}`,
    hasTransparency: () => false,
    async downloadTileStart(job) {
      job.userData.controller = new AbortController();
      const { signal } = job.userData.controller;
      try {
        const bitmap = await createImageBitmap(await blob(job.src, { signal }));
        job.finish(bitmap, null, "imageBitmap");
      } catch (error) {
        if (error.status === 404) dispatchEvent(new Event("slidemissing"));
        else report(error);
        if (isTransient(error)) askAgainLater(job.tile);
        if (!signal.aborted) job.fail(error.message, null);
      }
    },
    downloadTileAbort: (job) => job.userData.controller?.abort(),
  };
}
