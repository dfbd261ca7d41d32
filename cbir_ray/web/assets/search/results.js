// What surrounds the gallery: its tabs, the sentences above it, and the buttons below.

import { byId, h, show } from "../base/dom.js";
import { icon, iconButton } from "../base/icons.js";
import { bind } from "../base/keys.js";
import { inViewersWords } from "../base/refusals.js";
import { state, update, watch } from "../base/state.js";
import { count, number, some } from "../base/words.js";
import { countsTable, isOutOfDate } from "./counts.js";
import { askForDisplay } from "./facts.js";
import { undo } from "./labels.js";
import { findAll, moreHits, refine } from "./session.js";

function tally() {
  const right = [...state.labels.values()].filter((label) => label.relevant).length;
  return { right, wrong: state.labels.size - right };
}

function incomplete({ complete, missing }) {
  const lines = missing.map(({ reason, slides, peer, labels }) => {
    const part = peer ?? some(slides);
    const lead = labels?.length ? `Not used: ${count(labels.length, "label")} on` : "Not searched:";
    return h("li", {}, part && `${lead} ${part}. `, inViewersWords(reason));
  });
  return (
    !complete &&
    h("div.note.warn", {}, h("strong", {}, "This answer is incomplete."), h("ul", {}, lines))
  );
}

function learned({ added, dropped, rounds }, unsure) {
  const history = rounds.map(({ right, judged }) => `${right} of ${judged}`).join(" → ");
  return h(
    "div.note.learned",
    {},
    h("strong", {}, "Refined. "),
    `${count(added, "hit is", "hits are")} new, and ${number(dropped)} unmarked dropped out.`,
    unsure > 0 &&
      ` Below them ${unsure > 1 ? "are" : "is"} ${number(unsure)} that it is unsure of.`,
    history &&
      h(
        "small",
        {},
        `Right on ${rounds.length > 1 ? "earlier pages" : "the last page"}: ${history}`,
      ),
  );
}

/** What is known of an uploaded image: where it was cut from, and its scale. */
function aboutImage({ hits, scale }) {
  const { image, mpp, method } = state.session.query;
  if (!image || !hits.length || method !== "dense") return null;
  const slideMpp = !hits[0].peer && state.slides.get(hits[0].slide)?.mpp;
  const scaleTo = (digits) =>
    `${Number((scale * (slideMpp || 1)).toPrecision(digits))} ${slideMpp ? "µm" : "slide pixels"} per pixel`;
  const source = hits.find((hit) => hit.source);
  if (source) {
    const where = `hit ${hits.indexOf(source) + 1}, in ${source.slide}`;
    return `Your image was cut from ${where}${scale ? `, at ${scaleTo(3)}` : ""}.`;
  }
  if (mpp) return null;
  const known = scale
    ? `is guessed to be ${scaleTo(1)}, to the nearest factor of two`
    : "could not be told";
  return `Your image’s scale ${known}. If you know it, give it with the image.`;
}

function hitNotes(page) {
  const none = "No hits. Try a wider scope, or a box with more tissue in it.";
  const image = aboutImage(page);
  return [
    incomplete(page),
    page.changes && learned(page.changes, page.uncertain.length),
    image && h("div.note", {}, image),
    !page.hits.length && h("p.hint", {}, none),
  ];
}

function countNotes({ complete, missing, other }) {
  const theirs = other?.missing ?? [];
  const changed = "The labels or the slides have changed since. Press Find all to count again.";
  return [
    isOutOfDate() &&
      h("div.note.warn", {}, h("strong", {}, "This count is out of date. "), changed),
    incomplete({ complete: complete && !theirs.length, missing: [...missing, ...theirs] }),
    countsTable(),
  ];
}

function notes() {
  if (state.tab === "hits") return state.page && hitNotes(state.page);
  if (state.tab === "counts") return state.counts && countNotes(state.counts);
  const { right, wrong } = tally();
  const none = "No labels yet. Mark hits right or wrong, or draw a box round one that was missed.";
  return h("p.hint", {}, state.labels.size ? `${right} right, ${wrong} wrong` : none);
}

function tab(id, text, total) {
  const attributes = {
    "aria-current": String(state.tab === id),
    onclick: () => update({ tab: id }),
  };
  return h("button.tab", attributes, text, total != null && h("span.total", {}, number(total)));
}

const canRefine = () => Boolean(state.session) && !state.busy;
const hasMore = () => state.tab === "hits" && state.page?.exhausted === false && !state.busy;

function button(text, key, onclick, ...classes) {
  return h(["button", ...classes].join("."), { onclick }, text, key && h("kbd", {}, key));
}

const buttons = {
  undo: button([icon("undo"), "Undo"], null, undo),
  findAll: button("Find all", null, findAll),
  refine: button("Refine", "Enter", refine, "primary"),
  more: button("More hits", "M", moreHits, "more"),
};
show(byId("actions"), buttons.undo, buttons.findAll, buttons.refine);
byId("results").append(buttons.more);

watch(["page", "labels", "counts", "tab"], () => {
  show(
    byId("tabs"),
    tab("hits", "Hits", state.page?.hits.length),
    tab("labels", "Labels", state.labels.size),
    state.counts && tab("counts", isOutOfDate() ? "Old counts" : "Counts", state.counts.total),
    h("small", {}, h("kbd", {}, "R"), "right", h("kbd", {}, "W"), "wrong"),
    iconButton("tag", "Display cases and tags", askForDisplay),
  );
  show(byId("notes"), notes());
});

watch(["page", "labels", "tab", "undo", "busy", "session"], () => {
  const { right, wrong } = tally();
  buttons.undo.disabled = !state.undo.length;
  buttons.refine.disabled = !canRefine();
  buttons.findAll.disabled = !canRefine() || !right || !wrong;
  buttons.findAll.title =
    right && wrong ? "Count every match" : "First mark some hits right and some wrong";
  buttons.more.hidden = !hasMore();
});

bind(["Enter"], "Refine with the labels", () => canRefine() && refine());
bind(["M"], "More hits", () => hasMore() && moreHits());

watch(["tab", "counts"], () => byId("results").scrollTo(0, 0));
