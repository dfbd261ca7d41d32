// Builds elements. Strings only ever become text nodes, so names and tags cannot become markup.

const SVG = "http://www.w3.org/2000/svg";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return show(element, children);
}

/** Replace an element's children. Arrays are flattened; null, false and "" are left out. */
export function show(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** Make an HTML element, as in `h("button.primary", {onclick}, "Save")`. */
export function h(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  return fill(element, attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS(SVG, tag), attributes, children);
}

export const byId = (id) => document.getElementById(id);

/** A name that runs over several lines: slides' names may differ in any one letter. */
export const wrapped = (name) => h("span.wrapped", {}, name);

/** Make a labelled menu from `[value, text, disabled]` rows. */
export function menu(label, rows, value, onchange = () => {}) {
  const options = rows.map(([option, text, disabled]) =>
    h("option", { value: option, selected: option === value, disabled }, text),
  );
  const changed = (event) => onchange(event.target.value);
  return h("select", { "aria-label": label, title: label, onchange: changed }, options);
}
