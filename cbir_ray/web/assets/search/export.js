// Saving a session's hits, matches and labels for other tools.

import { route } from "../base/api.js";
import { form, openDialog } from "../base/dialog.js";
import { h } from "../base/dom.js";
import { download } from "../base/files.js";
import { saved } from "../base/saving.js";
import { state } from "../base/state.js";
import { count } from "../base/words.js";
import { verdictOf } from "./cards.js";
import { isOutOfDate } from "./counts.js";

const FORMATS = [
  ["geojson", "QuPath", "GeoJSON, a file for each slide"],
  ["xml", "ImageScope", "XML, a file for each slide"],
  ["csv", "Table", "CSV"],
  ["png", "Contact sheet", "one picture"],
  ["training", "Training set", "the labelled crops, with a manifest"],
];

function choice(name, value, checked, disabled, ...text) {
  const input = h("input", { type: "radio", name, value, checked, disabled });
  return h("label.choice", {}, input, text);
}

export function showExport() {
  const { session, page, counts, labels, tab } = state;
  const found = counts?.slides.flatMap((slide) => slide.matches) ?? [];
  const matches = found.filter((match) => verdictOf(match) !== "wrong");
  const wrong = found.length - matches.length;
  const aboutMatches = [
    `${wrong ? "The" : "All"} ${count(matches.length, "match", "matches")} found`,
    wrong > 0 && `, without ${wrong} since marked wrong`,
    counts && isOutOfDate() && h("small", {}, "out of date"),
  ];
  const sets = {
    hits: [page?.hits ?? [], `The ${count(page?.hits.length ?? 0, "hit")} shown, and the labels`],
    ...(counts && { counts: [matches, aboutMatches] }),
    labels: [[], `Only the ${count(labels.size, "label")}`],
  };
  const submit = async () => {
    const { what, format } = Object.fromEntries(new FormData(content));
    await saved();
    // Rows for the labels would be counted as matches by whoever reads the file.
    const body = {
      format,
      // The server knows its own slides' tags, which would swell a long list of matches.
      hits: sets[what][0].map((hit) => (hit.peer ? hit : { ...hit, tags: {} })),
      labels: what !== "counts" || format === "training",
    };
    const holds = format === "training" ? "training set" : what.replace("counts", "matches");
    const name = `${session.name ?? `${session.query.slide ?? "image"} ${session.id}`} ${holds}`;
    await download(route`v1/sessions/${session.id}/export`, { body }, name);
    dialog.close();
  };
  const first = tab === "labels" && !labels.size ? "hits" : tab;
  const content = form(
    submit,
    h(
      "fieldset",
      {},
      h("legend", {}, "What"),
      Object.entries(sets).map(([what, [, text]]) =>
        choice("what", what, what === first, what === "labels" && !labels.size, text),
      ),
    ),
    h(
      "fieldset",
      {},
      h("legend", {}, "For"),
      FORMATS.map(([format, name, about], index) => {
        const lacksLabels = format === "training" && !labels.size;
        return choice("format", format, index === 0, lacksLabels, name, h("small", {}, about));
      }),
    ),
    h("div.actions", {}, h("button.primary", {}, "Download")),
  );
  const dialog = openDialog("Export", content);
}
