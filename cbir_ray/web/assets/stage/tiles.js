// Feeds OpenSeadragon from the server's tile route.

import { blob, route } from "../base/api.js";
import { report } from "../base/notices.js";

const TILE_SIDE = 512;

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
        report(error);
        if (!signal.aborted) job.fail(error.message, null);
      }
    },
    downloadTileAbort: (job) => job.userData.controller?.abort(),
  };
}
