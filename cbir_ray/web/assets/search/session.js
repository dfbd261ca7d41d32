// Starting, reopening and refining a session.

import { json, patience, route } from "../base/api.js";
import { tell } from "../base/notices.js";
import { examplesOf, placeKey, sameObject } from "../base/places.js";
import { state, update } from "../base/state.js";
import { count } from "../base/words.js";
import { showPlace } from "../stage/stage.js";
import { compare } from "./changes.js";
import { acknowledge, fingerprint, store } from "./labels.js";
import { queryOptions, scopeOf } from "./scope.js";
import { cancelWork, work } from "./work.js";

const PAGE = 20;
const MOST_HITS = 1000;
const RENAME_WITHIN_MS = 4000;

const isScan = ({ method }) => method !== "dense";

function pageOf(answer, top) {
  return { ...answer, top, exhausted: answer.hits.length < top || top >= MOST_HITS };
}

function showPage(page, others = {}) {
  const selected = page.hits.length ? placeKey(page.hits[0]) : null;
  update({ page, selected, tab: "hits", ...others });
}

function enter(session) {
  return { session, labels: acknowledge(session.id, session.labels), undo: [], counts: null };
}

function nextPage({ call, job }, top, { id, query } = state.session) {
  if (isScan(query)) return job({ session: id, feedback: { top } });
  return call(route`v1/sessions/${id}/feedback`, { top });
}

async function start([first, ...examples], keepLabels) {
  await work("Searching…", async (ask) => {
    const query = { ...first, examples, top: PAGE, ...queryOptions([first, ...examples]) };
    let answer = await (isScan(query) ? ask.job({ query }) : ask.call("v1/query", query));
    const labels = keepLabels ? [...state.labels.values()].filter(({ lost }) => !lost) : [];
    store(answer.session, labels);
    await ask.saved();
    const session = await ask.call(route`v1/sessions/${answer.session}`);
    if (labels.length) answer = await nextPage(ask, PAGE, session);
    showPage(pageOf(answer, PAGE), enter(session));
    if (labels.length) tell(`This new session keeps your ${count(labels.length, "label")}.`);
  }).finally(() => {
    // The menus go on describing the hits that are shown, even if this search failed.
    if (state.session && !state.busy) update({ scope: scopeOf(state.session.query) });
  });
}

export function search(examples) {
  // "This slide" now means the one on the stage, and no unseen option carries over.
  update({ scope: { ...state.scope, slide: undefined, others: undefined } });
  return start(examples, false);
}

export const addExamples = (added) => start([...examplesOf(state.session.query), ...added], true);

export const removeExample = (index) =>
  start(examplesOf(state.session.query).toSpliced(index, 1), true);

/** Run the open session's examples and labels again, with the present scope and method. */
export const searchAgain = () => state.session && addExamples([]);

export async function openSession(id, slide) {
  await work("Opening the session…", async (ask) => {
    await ask.saved();
    const session = await ask.call(route`v1/sessions/${id}`);
    const { query } = session;
    const place = slide && slide !== query.slide ? { slide } : query;
    if (state.slides.has(place.slide)) showPlace(place);
    // The labels stay in reach even if the search below fails.
    update({ ...enter(session), page: null, tab: "hits", scope: scopeOf(query) });
    showPage(pageOf(await nextPage(ask, PAGE), PAGE));
  });
}

export function closeSession() {
  cancelWork();
  update({ session: null, labels: acknowledge(null, []), undo: [], page: null, counts: null });
}

export async function refine() {
  await work("Learning from your labels…", async (ask) => {
    await ask.saved();
    const answer = await nextPage(ask, PAGE);
    const changes = state.page && compare(state.page, answer.hits, state.labels);
    showPage({ ...pageOf(answer, PAGE), changes }, { counts: null });
  });
}

export async function moreHits() {
  await work("Fetching more hits…", async (ask) => {
    await ask.saved();
    const { hits, uncertain, changes } = state.page;
    const open = hits.filter((hit) => !state.labels.has(placeKey(hit)));
    const top = Math.min(open.length + PAGE, MOST_HITS);
    const answer = await nextPage(ask, top);
    const added = answer.hits.filter((hit) => !hits.some((shown) => sameObject(hit, shown)));
    const all = [...hits, ...added];
    const unsure = uncertain.filter((place) => !all.some((hit) => sameObject(hit, place)));
    const page = { ...pageOf(answer, top), hits: all, uncertain: unsure, changes };
    update({ page, selected: added.length ? placeKey(added[0]) : state.selected });
  });
}

export async function rename(name) {
  const options = {
    method: "PATCH",
    body: { name: name.trim() || null },
    signal: patience(RENAME_WITHIN_MS),
  };
  const session = await json(route`v1/sessions/${state.session.id}`, options);
  if (state.session?.id === session.id) update({ session });
}

export async function findAll() {
  await work("Finding every match…", async (ask) => {
    await ask.saved();
    const { id, query } = state.session;
    const taught = fingerprint();
    const counts = await ask.job({ session: id, find_all: { within: query.within } });
    update({ counts: { ...counts, taught }, tab: "counts", selected: null });
    const [most] = counts.slides.toSorted((a, b) => b.count - a.count);
    const open = counts.slides.find(({ slide }) => slide === state.slide);
    if (most) showPlace({ slide: (open?.count ? open : most).slide });
  });
}
