// Files into and out of the page.

import { request } from "./api.js";
import { h } from "./dom.js";
import { report } from "./notices.js";

/** Ask the user for a file. If they cancel, the promise never settles. */
export function chooseFile(accept) {
  return new Promise((resolve) => {
    const input = h("input", { type: "file", accept, onchange: () => resolve(input.files[0]) });
    input.click();
  });
}

export function toBase64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

/** The server writes the URL-safe alphabet, which browsers do not read. */
export const standardBase64 = (text) => text.replaceAll("-", "+").replaceAll("_", "/");

export function fromBase64(text) {
  return new Blob([Uint8Array.from(atob(standardBase64(text)), (byte) => byte.charCodeAt(0))]);
}

/**
 * Save the file that a call returns, with `stem` in place of the server's name for it. GeoJSON and
 * XML keep the name of their slide, which is what ties them to it.
 */
export async function download(path, options, stem) {
  const response = await request(path, options);
  const header = response.headers.get("Content-Disposition") ?? "";
  const [, encoded] = header.match(/filename\*=utf-8''([^;]+)/i) ?? [];
  const given = encoded ? decodeURIComponent(encoded) : header.match(/filename="(.+?)"/)?.[1];
  const ending = given?.match(/\.(csv|png|zip)$/)?.[0];
  const name = stem && ending ? stem + ending : given;
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: name ?? "" }).click();
  const leftOut = response.headers.get("Cbir-Left-Out");
  if (leftOut) report(new Error(decodeURIComponent(leftOut)));
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
