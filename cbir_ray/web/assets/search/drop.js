// Files that are dropped or pasted anywhere on the page.

import { state } from "../base/state.js";
import { ANNOTATIONS, importAnnotations } from "./import.js";
import { searchWithImage } from "./upload.js";

function take(event, [file]) {
  if (!file) return;
  event.preventDefault();
  if (!state.slides || document.querySelector("dialog[open]")) return;
  const annotations = ANNOTATIONS.some((ending) => file.name.toLowerCase().endsWith(ending));
  (annotations ? importAnnotations : searchWithImage)(file);
}

const highlight = (on) => document.body.classList.toggle("dropping", on);

addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  highlight(true);
});
addEventListener("dragleave", (event) => highlight(event.relatedTarget !== null));
addEventListener("drop", (event) => {
  highlight(false);
  take(event, event.dataTransfer.files);
});
addEventListener("paste", (event) => take(event, event.clipboardData.files));
