// Short messages at the foot of the page. Problems stay until they are dismissed.

import { byId, h } from "./dom.js";
import { iconButton } from "./icons.js";

const SHOWN_MS = 4000;

function post(kind, role, text) {
  const notices = byId("notices");
  [...notices.children].find((other) => other.textContent === text)?.remove();
  const dismiss = iconButton("wrong", "Dismiss", () => notice.remove());
  const notice = h(`div.notice.${kind}`, { role }, h("span", {}, text), dismiss);
  notices.append(notice);
  return notice;
}

export function tell(text) {
  const notice = post("news", "status", text);
  setTimeout(() => notice.remove(), SHOWN_MS);
}

export function report(error) {
  if (error.name !== "AbortError") post("failure", "alert", error.message);
}

/** Report lost work. Unlike other problems, it is not cleared when the next search starts. */
export const reportLoss = (text) => post("loss", "alert", text);

export function clearProblems() {
  for (const notice of byId("notices").querySelectorAll(".failure")) notice.remove();
}

// So no action needs a handler of its own for its failure to reach the user.
addEventListener("unhandledrejection", (event) => {
  report(event.reason);
  if (["AbortError", "Problem"].includes(event.reason.name)) event.preventDefault();
});
