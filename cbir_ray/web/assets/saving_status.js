// Says whether every mark is saved and, if saving is held up, why.

import { byId, h, show } from "./base/dom.js";
import { discardUnsaved, sendNow } from "./base/saving.js";
import { state, watch } from "./base/state.js";
import { count } from "./base/words.js";

const text = h("span", { role: "alert" });
const warning = h(
  "div.notice.held-up",
  {},
  text,
  h("button.quiet", { onclick: sendNow }, "Try now"),
  h("button.quiet", { title: "Stop trying to save them", onclick: discardUnsaved }, "Discard"),
);

watch(["unsaved", "savingProblem"], () => {
  const { unsaved, savingProblem } = state;
  show(byId("saving"), unsaved > 0 && `Saving ${count(unsaved, "mark")}…`);
  if (!savingProblem) return warning.remove();
  show(text, `${count(unsaved, "mark is", "marks are")} not saved yet. ${savingProblem}`);
  if (!warning.isConnected) byId("notices").prepend(warning);
});
