// Making elements and their words. Text only ever enters the page as text, never as markup.

import { facts } from "./api.js";

const COLOURS = ["#f0a72b", "#5db7ef", "#dd8ac0", "#e9dc52", "#f2795c", "#a99cf5", "#5fd0c5", "#c9a27a"];
const NORMAL = "#4cbb8a";
const UNJUDGED = "#7c8694";
const colours = new Map();

export const $ = (selector) => document.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export function colourOf(action) {
  if (action === facts.normal) return NORMAL;
  if (!action || facts.unjudged.includes(action)) return UNJUDGED;
  if (!colours.has(action)) colours.set(action, COLOURS[colours.size % COLOURS.length]);
  return colours.get(action);
}

export function coloured(made, action) {
  made.style.setProperty("--action", colourOf(action));
  return made;
}

export const nameOf = (action) => (action === facts.normal ? "normal driving" : action);
export const actionTag = (action) => coloured(element("bdi", { className: "action" }, nameOf(action)), action);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
/** No model is certain, so it is never rounded up to that. */
export const sureness = (confidence) => percent(Math.min(confidence, 0.99));
export const joined = (...parts) => parts.filter(Boolean).join(" · ");
export const whoOf = (item) => joined(item.driver, item.vehicle) || item.video;
export const whenOf = (item) => item.started_at?.slice(0, 19) ?? `at ${elapsed(item.start_s)}`;

export function lengthOf({ start_s, end_s }) {
  const seconds = end_s - start_s;
  return seconds < 100 ? `${Number(seconds.toFixed(1))} s` : `${Number((seconds / 60).toFixed(1))} min`;
}

export function elapsed(seconds, tenths = false) {
  const text = new Date(Math.round(Math.abs(seconds) * 10) * 100).toISOString().slice(11, tenths ? 21 : 19);
  return (seconds < -0.05 ? "−" : "") + text.replace(/^(00:0|00:|0)/, "");
}

/** What became of a moment. It says "saved" only once the server has. */
export function verdictOf(item) {
  if (item.saving) return element("span", { className: "verdict" }, "Saving…");
  if (item.failure) return element("span", { className: "verdict failed" }, "Not saved");
  const action = item.decision?.action;
  return action && coloured(element("bdi", { className: "verdict saved" }, `✓ ${nameOf(action)}`), action);
}

export function say(text) {
  $("#status").textContent = text;
}

export function warn(text) {
  $("#alert span").textContent = text;
  $("#alert").hidden = false;
}
