// Numbers as a reader would say them.

export const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });

export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;

export const percent = (share) => `${Math.round(share * 100)}%`;

/** A region's or slide's size: in µm or mm where `mpp` is known, and otherwise in pixels. */
export function size({ width, height }, mpp) {
  if (!mpp) return `${number(width)} × ${number(height)} px`;
  const [w, h] = [width * mpp, height * mpp];
  if (Math.max(w, h) >= 1000) return `${number(w / 1000)} × ${number(h / 1000)} mm`;
  return `${Math.round(w)} × ${Math.round(h)} µm`;
}

/** The first few names of a list. */
export function some(names, most = 3) {
  const rest = names.length - most;
  return names.slice(0, most).join(", ") + (rest > 0 ? ` and ${number(rest)} more` : "");
}

/** How far a job has got. */
export function progressOf({ state, progress, seconds_left: left }) {
  if (state === "waiting") return "waiting for its turn";
  if (left == null) return percent(progress);
  const time = left < 90 ? `${Math.ceil(left)} s` : `${Math.round(left / 60)} min`;
  return `${percent(progress)}, about ${time} left`;
}
