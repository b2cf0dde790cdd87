// The moment that is being watched: its words, its boundaries and its place in the trip.

import { facts, get, viewOf } from "./api.js";
import * as words from "./elements.js";
import * as player from "./player.js";
import * as strips from "./strips.js";

const { $, element } = words;
const LEAST_S = 0.5;
const MARKED_S = 4;
const LEAD_IN_S = 1;

export let item = null;
export let span = null;
let trip = null;

/** Resolves when its clip plays, or is known not to. */
export function show(next) {
  if (next?.video !== item?.video) strips.drawTrip((trip = null));
  item = next;
  $("#stage").hidden = !item;
  if (!item) return player.play(null);
  const { start_s, end_s } = item.decision ?? item;
  span = { start_s, end_s };
  draw();
  loadTrip();
  return player.play(viewOf(item.video, span), start_s - LEAD_IN_S);
}

/** Make the moment that is likely to come next ready to play. */
export function prepare(next) {
  const own = next.decision ?? next;
  return player.prepare(viewOf(next.video, own), own.start_s - LEAD_IN_S);
}

export async function loadTrip() {
  const video = item?.video;
  const loaded = video && (await get("timeline", { video }).catch(() => null)); // The screen says what is wrong.
  if (!loaded || video !== item?.video) return;
  strips.drawTrip((trip = loaded));
  strips.drawPlaceInTrip(span, trip);
}

export function draw() {
  if (!item) return;
  const { action, confidence, decision } = item;
  const title = action ? words.actionTag(action) : decision ? "Decided" : "What happens here?";
  const sureness = confidence != null && element("small", {}, `${words.sureness(confidence)} sure`);
  $("#heading h2").replaceChildren(...[title, sureness].filter(Boolean));
  const removal = decision && !item.saving && element("button", { title: "Delete" }, "Remove");
  if (removal) removal.dataset.key = "Delete";
  $("#verdict").replaceChildren(...[words.verdictOf(item), removal].filter(Boolean));
  const isLong = span.end_s - span.start_s > facts.longest_s;
  const length = words.lengthOf(span) + (isLong ? `, of which ${facts.longest_s} s play` : "");
  $("#heading p").textContent = words.joined(words.whoOf(item), words.whenOf(item), length, item.reason);
  $("#heading p").title = item.video;
  $("#start").value = words.elapsed(span.start_s, true);
  $("#end").value = words.elapsed(span.end_s, true);
  $("#confirm").hidden = !guess() || guess() === facts.normal;
  $("#confirm span").textContent = `Confirm ${words.nameOf(guess())}`;
  words.coloured($("#stage"), decision?.action ?? action);
  strips.drawPlaceInTrip(span, trip);
}

/** What confirming says. */
export const guess = () => item.action || item.decision?.action;

export function moveEdge(edge, time_s) {
  const [first, last] = [trip?.start_s ?? -Infinity, trip?.end_s ?? Infinity];
  const [least, most] = edge === "start_s" ? [first, span.end_s - LEAST_S] : [span.start_s + LEAST_S, last];
  span = { ...span, [edge]: Math.round(1000 * Math.min(most, Math.max(least, time_s))) / 1000 };
  draw();
}

/** Go to a boundary that has moved, in another clip if this one shows too little around it. */
export function settle(edge) {
  const view = player.asked();
  if (span[edge] - view.start_s >= LEAD_IN_S && view.end_s - span[edge] >= LEAD_IN_S) player.seek(span[edge]);
  else player.play(viewOf(item.video, span, edge), span[edge]);
}

export function nudge(edge, seconds) {
  moveEdge(edge, span[edge] + seconds);
  settle(edge);
}

/** Show a stretch of the same trip, which then takes an action like any other moment. */
export function mark({ start_s, end_s = start_s + MARKED_S }) {
  if (!trip) return;
  const length_s = Math.min(Math.max(end_s - start_s, LEAST_S), trip.end_s - trip.start_s);
  const first = Math.round(1000 * Math.max(trip.start_s, Math.min(start_s, trip.end_s - length_s))) / 1000;
  show({ ...inTrip({ start_s: first, end_s: first + length_s }), isMarked: true });
}

function inTrip({ start_s, end_s }) {
  const { video, driver, vehicle } = item;
  const wallClock = item.started_at && Date.parse(`${item.started_at.slice(0, 23).replace(" ", "T")}Z`);
  const started_at = wallClock && new Date(wallClock + 1000 * (start_s - item.start_s)).toISOString().replace("T", " ");
  return { video, driver, vehicle, started_at, start_s, end_s, action: "" };
}

function animate() {
  if (item) strips.drawClipStrip(span, player.shown(), player.time());
  player.drawSkeleton();
  requestAnimationFrame(animate);
}

strips.listenToClipStrip({ shown: player.shown, seek: player.seek, moveEdge, settle });
strips.listenToTripStrip({
  trip: () => trip,
  open: (clicked) => show(clicked.id ? { ...inTrip(clicked), decision: clicked } : { ...clicked }),
  mark,
});
animate();
