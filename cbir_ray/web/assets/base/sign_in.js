// Asks for the server's token, and keeps it for this tab or, if asked, for this browser.

import { form, openDialog } from "./dialog.js";
import { byId, h } from "./dom.js";

const KEY = "cbir-ray token";

export const token = () => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);

function forget() {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
}

/**
 * Hide the library until the user gives a token that `check` does not throw on. The page then loads
 * afresh, so that nothing which one person began is finished in another's name.
 */
export function signIn(check) {
  if (byId("sign-in")) return;
  forget();
  for (const other of document.querySelectorAll("dialog")) other.close();
  const field = h("input", { type: "password", required: true, pattern: "\\s*[!-~]+\\s*" });
  const keep = h("input", { type: "checkbox" });
  const submit = async () => {
    await check(field.value.trim());
    (keep.checked ? localStorage : sessionStorage).setItem(KEY, field.value.trim());
    location.reload();
  };
  const content = form(
    submit,
    h("p", {}, "This library needs a token. Whoever runs the server can make one for you."),
    h("label.field", {}, "Token", field),
    h("label.choice", {}, keep, "Stay signed in on this computer"),
    h("div.actions", {}, h("button.primary", {}, "Sign in")),
  );
  openDialog("Sign in", content, { stays: true }).id = "sign-in";
}

byId("sign-out").hidden = !token();
byId("sign-out").addEventListener("click", () => {
  forget();
  // Unsaved marks are kept with their author's token, which must not outlast signing out.
  addEventListener("pagehide", () => sessionStorage.clear());
  location.reload();
});
