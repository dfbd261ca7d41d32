// The list of sessions that have a name or labels.

import { json } from "../base/api.js";
import { openDialog } from "../base/dialog.js";
import { byId, h } from "../base/dom.js";
import { update } from "../base/state.js";
import { count } from "../base/words.js";
import { openSession } from "./session.js";

const WHEN = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

async function showSessions() {
  const { sessions } = await json("v1/sessions");
  const entry = ({ id, name, created, author, label_count }) => {
    const facts = [count(label_count, "label"), author, WHEN.format(new Date(created))];
    const onclick = () => {
      dialog.close();
      update({ view: "search" });
      return openSession(id);
    };
    const title = name ? h("strong", {}, name) : h("em", {}, "No name");
    return h("button.entry", { onclick }, title, h("small", {}, facts.filter(Boolean).join(" · ")));
  };
  const none = h("p.hint", {}, "None yet. A session is listed here once it has a name or a label.");
  const dialog = openDialog(
    "Sessions",
    sessions.length ? h("div.entries", {}, sessions.map(entry)) : none,
  );
}

byId("sessions").addEventListener("click", showSessions);
