// Asks for the server's token, and keeps it for this tab or, if asked, for this browser.

import { form, openDialog } from "./dialog.js";
import { byId, h } from "./dom.js";

const KEY = "cbir-ray token";
let asking = null;

export const token = () => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);

function forget() {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
}

/** Resolve once the user has given a token that `check` does not throw on. */
export function signIn(check) {
  asking ??= new Promise((resolve) => {
    forget();
    const field = h("input", { type: "password", required: true, pattern: "\\s*[!-~]+\\s*" });
    const keep = h("input", { type: "checkbox" });
    const submit = async () => {
      await check(field.value.trim());
      (keep.checked ? localStorage : sessionStorage).setItem(KEY, field.value.trim());
      byId("sign-out").hidden = false;
      asking = null;
      dialog.close();
      resolve();
    };
    const content = form(
      submit,
      h("p", {}, "This library needs a token. Whoever runs the server can make one for you."),
      h("label.field", {}, "Token", field),
      h("label.choice", {}, keep, "Stay signed in on this computer"),
      h("div.actions", {}, h("button.primary", {}, "Sign in")),
    );
    const dialog = openDialog("Sign in", content, { stays: true });
  });
  return asking;
}

byId("sign-out").hidden = !token();
byId("sign-out").addEventListener("click", () => {
  forget();
  location.reload();
});
