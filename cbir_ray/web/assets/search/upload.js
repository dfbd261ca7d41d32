// Searching with an image that is dropped, pasted or chosen, after cropping it.

import { blob } from "../base/api.js";
import { form, openDialog } from "../base/dialog.js";
import { h } from "../base/dom.js";
import { chooseFile, fromBase64, toBase64 } from "../base/files.js";
import { regionBetween } from "../base/places.js";
import { state, update } from "../base/state.js";
import { size } from "../base/words.js";
import { addExamples, search } from "./session.js";

const SMALLEST_CROP_PX = 8;

/** Decode an image file. What the browser cannot read, such as TIFF, the server converts. */
async function decode(file) {
  return createImageBitmap(file).catch(async () => {
    const body = { image: await toBase64(file) };
    return createImageBitmap(await blob("v1/preview", { body }));
  });
}

function canvasOf(bitmap, { x = 0, y = 0, width, height } = bitmap) {
  const canvas = h("canvas", { width, height });
  canvas.getContext("2d").drawImage(bitmap, -x, -y);
  return canvas;
}

/** Make an element that shows a stored example's image. */
export function pictureOf(base64) {
  const frame = h("span.thumbnail");
  decode(fromBase64(base64)).then((bitmap) => frame.append(canvasOf(bitmap)));
  return frame;
}

function cropper(bitmap, changed) {
  const canvas = canvasOf(bitmap);
  const outline = h("div.outline", { hidden: true });
  const pointOf = ({ clientX, clientY }) => {
    const { left, top, width } = canvas.getBoundingClientRect();
    const scale = bitmap.width / width;
    return { x: (clientX - left) * scale, y: (clientY - top) * scale };
  };
  const crop = (region) => {
    const usable = region && Math.min(region.width, region.height) >= SMALLEST_CROP_PX;
    outline.hidden = !usable;
    changed(usable ? region : null);
    if (!usable) return;
    const [across, down] = [100 / bitmap.width, 100 / bitmap.height];
    Object.assign(outline.style, {
      left: `${region.x * across}%`,
      top: `${region.y * down}%`,
      width: `${region.width * across}%`,
      height: `${region.height * down}%`,
    });
  };
  canvas.addEventListener("pointerdown", (down) => {
    // The focus stays on Search, for Enter.
    down.preventDefault();
    const corner = pointOf(down);
    crop(null);
    canvas.setPointerCapture(down.pointerId);
    canvas.onpointermove = (move) => crop(regionBetween(corner, pointOf(move), bitmap));
    canvas.onlostpointercapture = () => {
      canvas.onpointermove = null;
    };
  });
  return h("div.cropper", {}, canvas, outline);
}

export async function searchWithImage(file) {
  const bitmap = await decode(file);
  let region = null;
  const whole = `Drag a box round what to look for, or use all ${size(bitmap)}.`;
  const hint = h("p.hint", {}, whole);
  const cropped = (box) => {
    region = box;
    hint.textContent = box ? `Using ${size(box)}.` : whole;
  };
  const mpp = h("input", {
    type: "number",
    step: "any",
    min: 0.01,
    max: 100,
    placeholder: "Unknown",
  });
  const submit = async (choice) => {
    const part = region && (await new Promise((done) => canvasOf(bitmap, region).toBlob(done)));
    const example = { image: await toBase64(part ?? file), mpp: mpp.valueAsNumber || null };
    dialog.close();
    update({ view: "search" });
    try {
      await (choice === "add" ? addExamples : search)([example]);
    } catch (error) {
      if (error.name === "AbortError") return;
      // The same form comes back with the reason, so the crop need not be made again.
      dialog = open();
      throw error;
    }
  };
  const content = form(
    submit,
    cropper(bitmap, cropped),
    hint,
    h(
      "div.actions",
      {},
      h("button.primary", { autofocus: true }, "Search"),
      state.session && h("button", { value: "add" }, "Add as an example"),
      h("label.choice", {}, "µm per pixel", mpp),
    ),
  );
  const open = () => openDialog("Search with an image", content);
  let dialog = open();
}

export const chooseImage = async () => searchWithImage(await chooseFile("image/*,.tif,.tiff"));
