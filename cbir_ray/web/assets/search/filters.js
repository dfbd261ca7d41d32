// Conditions on a slide's name, case and tags, all of which it has to meet to be searched.

import { form, openDialog } from "../base/dialog.js";
import { h, menu, show } from "../base/dom.js";
import { icon, iconButton } from "../base/icons.js";
import { state } from "../base/state.js";
import { some } from "../base/words.js";
import { factNames, factsOf } from "./facts.js";

const MOST_SUGGESTIONS = 200;
const TESTS = {
  equals: "is",
  not_equals: "is not",
  contains: "contains",
  not_contains: "does not contain",
};

/** A condition is a list of values, or has a list for each kind of test. */
const testsOf = (condition = {}) => (Array.isArray(condition) ? { equals: condition } : condition);

function inWords(key, condition) {
  const tests = Object.entries(testsOf(condition)).filter(([, values]) => values.length);
  return `${key} ${tests.map(([test, values]) => `${TESTS[test]} ${some(values)}`).join("; ")}`;
}

function withTerm(within, key, test, value) {
  const tests = testsOf(new Map(Object.entries(within)).get(key));
  return { ...within, [key]: { ...tests, [test]: [...new Set(tests[test]).add(value)] } };
}

function valuesOf(key) {
  const own = (slide) => (key === "slide" ? slide.id : factsOf(slide).get(key));
  return [...new Set(Array.from(state.slides.values(), own))].filter(Boolean).sort();
}

function askForTerm(within, changed) {
  const keys = [...factNames(), "slide"].map((name) => [name, name]);
  const suggestions = h("datalist", { id: "filter-values" });
  const value = h("input", { required: true, list: suggestions.id, autocomplete: "off" });
  const suggest = () => {
    const typed = value.value.toLowerCase();
    const fitting = valuesOf(key.value).filter((text) => text.toLowerCase().includes(typed));
    const options = fitting.slice(0, MOST_SUGGESTIONS).map((text) => h("option", { value: text }));
    show(suggestions, options);
  };
  const key = menu("Filter on", keys, keys[0][0], suggest);
  const test = menu("Test", Object.entries(TESTS), "equals");
  value.ariaLabel = "Value";
  value.addEventListener("input", suggest);
  suggest();
  const submit = () => {
    dialog.close();
    changed(withTerm(within, key.value, test.value, value.value.trim()));
  };
  const hint = "A slide has to pass every filter. Two values for the same tag allow either.";
  const content = form(
    submit,
    h("div.fields", {}, key, test, value, suggestions),
    h("p.hint", {}, hint),
    h("div.actions", {}, h("button.primary", {}, "Add")),
  );
  const dialog = openDialog("Add a filter", content);
}

/** Make a chip for each filter, and a button that adds one. `changed` gets the new `within`. */
export function filterControls(within, changed) {
  const chips = Object.entries(within).map(([key, condition]) => {
    const { [key]: _, ...others } = within;
    const text = inWords(key, condition);
    const remove = iconButton("wrong", `Remove the filter on ${key}`, () => changed(others));
    return h("span.filter", { title: text }, h("span", {}, text), remove);
  });
  const onclick = () => askForTerm(within, changed);
  return [h("button.quiet", { onclick }, icon("plus"), "Filter"), chips];
}
