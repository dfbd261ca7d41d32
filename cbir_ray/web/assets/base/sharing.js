// Several people marking one session or grid: seeing their marks, and saying who overruled whom.

import { json, pause } from "./api.js";
import { tell } from "./notices.js";
import { state, update, watch } from "./state.js";
import { count, some } from "./words.js";

const EVERY_MS = 3000;
/** A large reply is asked for so seldom that it takes only a small share of the time. */
const REST_PER_MS_WORKED = 20;

let activity = 0;
watch(["unsaved"], () => activity++);

export const findUser = async () => update({ user: (await json("v1/status")).user });

/** Keep giving `fresh` the server's copy of what is at `path()`, whenever that names something. */
export async function follow(path, fresh) {
  for (let took = 0; ; ) {
    await pause(Math.max(EVERY_MS, REST_PER_MS_WORKED * took));
    const [asked, before, start] = [path(), activity, performance.now()];
    const isWanted = asked && !document.hidden && !state.unsaved;
    // A failure needs no notice, as nothing of this user's is at stake.
    const reply = isWanted && (await json(asked).catch(() => null));
    took = reply ? Math.min(performance.now() - start, EVERY_MS) : 0;
    // A reply that crossed with one of this user's marks may lack it.
    if (reply && asked === path() && before === activity) fresh(reply);
  }
}

/** The author of a mark, if that is someone else. */
export const otherAuthor = (mark) => (mark?.author !== state.user && mark?.author) || null;

/** Say so if any of the marks that this user has just replaced were someone else's. */
export function tellOverruling(replaced) {
  const authors = replaced.map(otherAuthor).filter(Boolean);
  const names = some([...new Set(authors)]);
  if (authors.length) tell(`You overruled ${count(authors.length, "mark")} by ${names}.`);
}

/** Say so if others have changed this user's marks. `changes` are `[before, after]` pairs. */
export function tellOverruled(changes) {
  const mine = changes.filter(([before]) => before?.author === state.user);
  const names = new Set(mine.map(([, after]) => otherAuthor(after) ?? "Someone"));
  if (mine.length) tell(`${some([...names])} changed ${count(mine.length, "mark")} of yours.`);
}

export const tellNotUndone = () => tell("Someone else has marked that since, so their mark stays.");
