// Keyboard shortcuts, and the dialog that lists them.

import { openDialog } from "./dialog.js";
import { byId, h } from "./dom.js";
import { state } from "./state.js";

const NAMES = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc" };
/** A key that is held down may go on moving, but must not go on marking. */
const MAY_REPEAT = /^(Arrow\w+|[-+=])$/;
const shortcuts = [];

/**
 * Bind keys in one view. `action` gets the key, and may return false to pass it on to shortcuts
 * that were bound earlier. Those with a `text` are listed in the help.
 */
export function bind(keys, text, action, view = "search") {
  shortcuts.push({ keys, text, action, view });
}

function belongsToControl(key, target) {
  if (document.querySelector("dialog[open]") || target.matches("input, textarea")) return true;
  if (target.matches("select")) return true;
  // A button that was only clicked keeps the focus, and must not swallow Enter.
  return key === "Enter" && target.matches("button:not(.clicked), a");
}

addEventListener("pointerdown", (event) => {
  const button = event.target.closest?.("button");
  button?.classList.add("clicked");
  button?.addEventListener("blur", () => button.classList.remove("clicked"), { once: true });
});

addEventListener("keydown", (event) => {
  const plain = event.key.length === 1 ? event.key.toUpperCase() : event.key;
  const key = event.ctrlKey || event.metaKey ? `Ctrl+${plain}` : plain;
  if (event.altKey || belongsToControl(key, event.target)) return;
  const bound = shortcuts.filter(({ keys, view }) => view === state.view && keys.includes(key));
  if (event.repeat && !MAY_REPEAT.test(key)) return;
  if (key === "?") showHelp();
  else if (bound.reverse().some(({ action }) => action(key) !== false)) event.preventDefault();
});

function showHelp() {
  const rows = shortcuts
    .filter(({ text, view }) => text && view === state.view)
    .map(({ keys, text }) => [
      h(
        "dt",
        {},
        keys.map((key) => h("kbd", {}, NAMES[key] ?? key)),
      ),
      h("dd", {}, text),
    ]);
  openDialog("Keys", h("dl.keys", {}, rows));
}

byId("help").addEventListener("click", showHelp);
