// The list of moments to go through: events, those worth labelling, or those decided.

import { clipOf, get, viewOf } from "./api.js";
import * as words from "./elements.js";
import * as stage from "./stage.js";

const { $, element } = words;
const AHEAD = 3;
const filters = $("#filters");
const KINDS = {
  events: {
    about: "",
    empty: () => (isFiltered() ? "No event matches these filters." : "No event is left to review. Try “Worth labelling”."),
  },
  worth: {
    about: "The moments that would teach a model the most. The list changes as you decide.",
    empty: () => "Nothing is left to label here. Moments need footage that is still there.",
  },
  decided: { about: "The latest first. Any can be changed or removed.", empty: () => "Nothing has been decided yet." },
};

let list = { kind: "events", items: [] };
let place = -1;

export const kind = () => list.kind;
const query = () => (list.kind === "events" ? Object.fromEntries(new FormData(filters)) : {});
const isFiltered = () => Object.entries(query()).some(([name, value]) => value && name !== "with_decided");
const isSame = (one, other) => one.video === other.video && one.start_s < other.end_s && other.start_s < one.end_s;
const isOpen = (item) => !item.decision && !item.saving;

export async function load(kind = list.kind) {
  list = { kind, items: [], after: 0 };
  for (const tab of document.querySelectorAll("[data-queue]")) tab.ariaCurrent = tab.dataset.queue === kind;
  $("#filtering").hidden = kind !== "events";
  $("#about").textContent = KINDS[kind].about;
  $("#count").textContent = "";
  const own = list;
  leave(kind === "worth" ? "Looking through the footage…" : "Loading…");
  await loadMore();
  if (own === list && !own.failure) select(0);
}

export function loadMore() {
  const own = list;
  own.loading ??= get(own.kind, { ...query(), after: own.after ?? 0 })
    .then(({ items, total, after }) => {
      // What is worth labelling changes with each decision, but the next clip is loaded already.
      if (own.kind === "worth" && own === list) own.items.splice(place + 2);
      const known = own.kind === "worth" ? own.items : [];
      own.items.push(...items.filter((item) => !known.some((other) => isSame(item, other))));
      Object.assign(own, { total, after, failure: null });
    })
    .catch((error) => {
      own.failure = error.message;
      if (own === list) (own.items.length ? words.warn : leave)(error.message);
    })
    .finally(() => {
      own.loading = null;
      draw();
    });
  return own.loading;
}

function leave(text) {
  place = list.items.length;
  stage.show(null);
  Object.assign($("#nothing"), { textContent: text, hidden: false });
  draw();
}

export async function select(next) {
  if (!list.items[next]) {
    const left = list.items.filter(isOpen).length;
    const onward = list.kind === "events" ? "“Worth labelling” has the other moments that a model needs." : "";
    const end = `That was the last. ${left && list.kind !== "decided" ? `You skipped ${left}.` : onward}`;
    return leave(list.items.length ? end : KINDS[list.kind].empty());
  }
  const own = list;
  await open(own.items[(place = next)]);
  if (own === list && own.after && next + 2 * AHEAD > own.items.length) loadMore();
  for (const [at, item] of own.items.slice(next + 1, next + 1 + AHEAD).entries()) {
    if (own !== list || place !== next) return;
    const loading = at ? clipOf(viewOf(item.video, item.decision ?? item)) : stage.prepare(item);
    await loading.catch(() => {}); // It is reported when its turn comes.
  }
}

/** Show any moment, in the list or not. */
export function open(item) {
  if (list.items.includes(item)) place = list.items.indexOf(item);
  $("#nothing").hidden = true;
  const playing = stage.show(item);
  draw();
  const row = $("#queue [aria-current=true]");
  const rows = $("#queue ol");
  if (row && rows.scrollHeight > rows.clientHeight) {
    rows.scrollTop = Math.min(row.offsetTop, Math.max(rows.scrollTop, row.offsetTop + 3 * row.offsetHeight - rows.clientHeight));
  }
  return playing;
}

export async function step(by, skipsDecided = false) {
  const own = list;
  const isWanted = (item, at) => at > place && (!skipsDecided || own.kind === "decided" || isOpen(item));
  if (by < 0) return own.items.length && select(Math.max(0, place - 1));
  if (!own.items.some(isWanted) && (own.after || own.kind === "worth")) {
    const seen = own.items.length;
    leave("Loading…");
    await loadMore();
    if (own !== list || own.failure || stage.item) return;
    place = seen - 1;
  }
  select(own.items.findIndex(isWanted));
}

/** Give the listed moments the decisions that a timeline or a grid made on them. */
export function note(decided) {
  for (const item of list.items) {
    const shared_s = Math.min(item.end_s, decided.end_s) - Math.max(item.start_s, decided.start_s);
    if (item.video === decided.video && shared_s > (item.end_s - item.start_s) / 2) item.decision = decided.decision;
  }
}

export function forget(id, before) {
  for (const item of [...list.items, stage.item]) if (item?.decision?.id === id) item.decision = before;
}

export function draw() {
  const hadFocus = $("#queue ol").contains(document.activeElement);
  $("#queue ol").replaceChildren(...list.items.map(row));
  if (hadFocus) $("#queue [tabindex='0']")?.focus({ preventScroll: true });
  $("#more").hidden = !list.after;
  if (list.total != null) {
    const matching = isFiltered() ? ` that match${list.total === 1 ? "es" : ""}` : "";
    $("#count").textContent = `${words.counted(list.total, "event")}${matching}, worst first`;
  }
}

function row(item, at) {
  const action = item.action || item.decision?.action;
  const figures = words.joined(words.lengthOf(item), item.confidence != null && words.sureness(item.confidence));
  const button = element(
    "button",
    { ariaCurrent: item === stage.item, tabIndex: at === Math.min(place, list.items.length - 1) ? 0 : -1 },
    action ? words.actionTag(action) : element("span", {}, "Removed"),
    (item.action && words.verdictOf(item)) || element("span", { className: "figures" }, figures),
    element("small", {}, words.joined(words.whoOf(item), item.reason || words.whenOf(item).slice(0, 16))),
  );
  button.onclick = () => {
    select(at);
    scrollTo({ top: 0 });
  };
  return element("li", { className: item.decision && item.action ? "done" : "" }, button);
}

export function offerFilters({ day, ...choices }) {
  for (const [name, values] of Object.entries(choices)) {
    const select = filters.elements.namedItem(name);
    if (select.length === values.length + 1) continue;
    const chosen = select.value;
    select.replaceChildren(new Option("All", ""), ...values.map((value) => new Option(value, value)));
    Object.assign(select, { value: chosen, disabled: !values.length });
  }
  for (const input of filters.querySelectorAll("[type=date]")) {
    Object.assign(input, { min: day[0] ?? "", max: day.at(-1) ?? "", disabled: !day.length });
  }
}

let isByPointer = false;
filters.addEventListener("pointerdown", () => (isByPointer = true));
filters.addEventListener("keydown", () => (isByPointer = false));
filters.onchange = (event) => {
  if (isByPointer) event.target.blur(); // Or the next key would go to the filter.
  load();
};
filters.onreset = () => setTimeout(load);
filters.onsubmit = (event) => event.preventDefault();
$("#more").onclick = loadMore;
for (const tab of document.querySelectorAll("[data-queue]")) tab.onclick = () => load(tab.dataset.queue);
