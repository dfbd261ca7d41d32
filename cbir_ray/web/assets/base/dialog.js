// Modal dialogs.

import { h } from "./dom.js";
import { iconButton } from "./icons.js";

/** Show a dialog, which leaves the page when it closes. With `stays`, only code can close it. */
export function openDialog(title, content, { stays = false } = {}) {
  const dialog = h(
    "dialog",
    { "aria-label": title, closedby: stays ? "none" : "closerequest" },
    h("h2", {}, title),
    content,
    !stays &&
      h(
        "span.dismiss",
        {},
        iconButton("wrong", "Close", () => dialog.close(), "Esc"),
      ),
  );
  dialog.addEventListener("cancel", (event) => stays && event.preventDefault());
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Make a form that stays on the page, and shows in itself whatever `submit` throws. */
export function form(submit, ...fields) {
  const problem = h("p.problem", { role: "alert" });
  const onsubmit = async (event) => {
    event.preventDefault();
    problem.textContent = "";
    event.submitter.disabled = true;
    try {
      await submit(event.submitter.value);
    } catch (error) {
      problem.textContent = error.message;
    } finally {
      event.submitter.disabled = false;
    }
  };
  return h("form", { onsubmit }, fields, problem);
}
