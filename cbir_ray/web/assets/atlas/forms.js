// The dialogs that make grids, build atlases and remove either.

import { json, Problem, request } from "../base/api.js";
import { form, openDialog } from "../base/dialog.js";
import { h, menu } from "../base/dom.js";
import { toBase64 } from "../base/files.js";
import { saved } from "../base/saving.js";
import { state } from "../base/state.js";
import { count } from "../base/words.js";
import { ANNOTATIONS } from "../search/import.js";

const UNITS = [
  ["px", "pixels"],
  ["um", "µm"],
];

const field = (label, control) => h("label.field", {}, label, control);
const whole = (placeholder) => h("input", { type: "number", min: 1, placeholder });
const given = (input) => (input.value ? Number(input.value) : undefined);
const actions = (text) => h("div.actions", {}, h("button.primary", {}, text));

export function askForGrids(done) {
  const options = [...state.slides.keys()].map((id) =>
    h("option", { value: id, selected: id === state.slide }, id),
  );
  const slides = h("select.several", { multiple: true, required: true, size: 8 }, options);
  const [step, patch, unit] = [whole(1000), whole(400), menu("Unit", UNITS, "px")];
  unit.addEventListener("change", () => {
    [step.placeholder, patch.placeholder] = unit.value === "px" ? [1000, 400] : [500, 200];
  });
  const submit = async () => {
    const chosen = Array.from(slides.selectedOptions, ({ value }) => value);
    const body = { slides: chosen, step: given(step), patch: given(patch), unit: unit.value };
    const { grids } = await json("v1/grids", { body });
    dialog.close();
    await done(grids[0].id);
  };
  const sizes = h(
    "div.fields",
    {},
    field("Step", step),
    field("Patch", patch),
    field("Unit", unit),
  );
  const dialog = openDialog(
    "New grid",
    form(submit, field("Slides", slides), sizes, actions("Lay the grid")),
  );
}

export function askForAtlas(grids, isFirst, done) {
  const name = h("input", { required: true, value: isFirst ? "default" : "" });
  const useGrids = h("input", {
    type: "checkbox",
    checked: !!grids.length,
    disabled: !grids.length,
  });
  const files = h("input", { type: "file", multiple: true, accept: ANNOTATIONS.join() });
  const [patch, keep] = [whole(grids[0]?.patch ?? 400), whole(100)];
  const signatures = [
    ["dense", "The encoder's"],
    ["paper", "The paper's"],
  ];
  const signature = menu("Signature", signatures, "dense");
  const units = [
    ["case", "Cases"],
    ["slide", "Slides"],
  ];
  const hasCases = [...state.slides.values()].some((slide) => slide.case);
  const holdOut = menu("Hold out", units, hasCases ? "case" : "slide");
  const waiting = h("progress", { hidden: true, "aria-label": "Building" });
  const submit = async () => {
    if (!useGrids.checked && !files.files.length) throw new Problem("There are no labels yet.");
    const read = async (file) => ({ name: file.name, data: await toBase64(file) });
    const body = {
      name: name.value,
      grids: useGrids.checked ? grids.map(({ id }) => id) : [],
      files: await Promise.all(Array.from(files.files, read)),
      patch: given(patch),
      keep: given(keep),
      signature: signature.value,
      hold_out: holdOut.value,
    };
    waiting.hidden = false;
    await saved();
    await json("v1/atlases", { body }).finally(() => {
      waiting.hidden = true;
    });
    dialog.close();
    await done(body.name);
  };
  const content = form(
    submit,
    field("Name (an atlas that has it is replaced)", name),
    h("label.choice", {}, useGrids, `Use the labels of ${count(grids.length, "grid")}`),
    field("Labels from QuPath, ImageScope or a table", files),
    h(
      "div.fields",
      {},
      field("Patch, in pixels", patch),
      field("Keep of each type", keep),
      field("Signature", signature),
    ),
    field("Hold out, to measure its accuracy", holdOut),
    waiting,
    actions("Build"),
  );
  const dialog = openDialog("Build an atlas", content);
}

/** Make a button that deletes what is at `path`, once the user has confirmed it. */
export function removeButton(what, path, done) {
  const onclick = () => {
    const submit = async () => {
      await request(path, { method: "DELETE" });
      dialog.close();
      await done();
    };
    const question = h("p", {}, `Remove ${what}? This cannot be undone.`);
    const dialog = openDialog("Remove", form(submit, question, actions("Remove for good")));
  };
  return h("button.quiet", { onclick }, "Remove…");
}
