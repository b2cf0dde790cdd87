// The page's start, and its keys. A button with `data-key` does what that key does.

import { facts } from "./api.js";
import { decide, remove, undo } from "./deciding.js";
import { $, element } from "./elements.js";
import { showDescribed, showLike } from "./grid.js";
import * as player from "./player.js";
import * as progress from "./progress.js";
import * as queue from "./queue.js";
import * as stage from "./stage.js";

const NUDGE_S = 0.5;
const DIGITS = [..."123456789"];
const SHOWN_AS = { " ": "Space", ArrowDown: "↓", ArrowUp: "↑", ArrowLeft: "←", ArrowRight: "→" };

function answer(action) {
  if (!action) return;
  const { item, span } = stage;
  decide([[item, span]], action);
  if (!item.isMarked) queue.step(1, true);
}

function askForAction() {
  $("#naming form").reset();
  $("#naming").showModal();
}

function openFilters() {
  if (queue.kind() !== "events") queue.load("events");
  $("#filtering").open = true;
  $("#filters :enabled").focus();
}

function nextQueue() {
  ($("nav [aria-current=true] + button") ?? $("nav button")).click();
}

const along = (by) => stage.mark({ start_s: stage.span.start_s + by * (stage.span.end_s - stage.span.start_s) });
const once = { needsMoment: true };
const held = { needsMoment: true, repeats: true };
const COMMANDS = [
  [["y", "Enter"], "Confirm", () => answer(stage.guess()), once],
  [["n"], "Normal driving", () => answer(facts.normal), once],
  [DIGITS, "The action with that number", (key) => answer(progress.keyed[key - 1]), once],
  [["a"], "Another action, or a new one", askForAction, once],
  [["u"], "Undo", undo],
  [["Delete"], "Remove this moment's decision", () => remove(stage.item), once],
  [["j", "ArrowDown"], "Next", () => queue.step(1), { repeats: true }],
  [["k", "ArrowUp"], "Previous", () => queue.step(-1), { repeats: true }],
  [[" "], "Pause or play", player.togglePause, once],
  [["ArrowLeft", "ArrowRight"], "Back or on by a second", (key) => player.seek(player.time() + (key === "ArrowLeft" ? -1 : 1)), held],
  [["q", "w"], "Start earlier or later", (key) => stage.nudge("start_s", key === "q" ? -NUDGE_S : NUDGE_S), held],
  [["e", "r"], "End earlier or later", (key) => stage.nudge("end_s", key === "e" ? -NUDGE_S : NUDGE_S), held],
  [["i", "o"], "Start or end at this picture", (key) => stage.moveEdge(key === "i" ? "start_s" : "end_s", player.time()), once],
  [["m"], "Mark a missed event from this picture", () => stage.mark({ start_s: player.time() }), once],
  [[",", "."], "Look earlier or later in the trip", (key) => along(key === "," ? -1 : 1), once],
  [["s"], "Skeleton", player.toggleSkeleton],
  [["l"], "More like this", () => showLike(stage.item, stage.span, stage.item.decision?.action ?? stage.item.action), once],
  [["/"], "Search in words", () => $("#search input").select()],
  [["f"], "Filter", openFilters],
  [["t"], "The next queue", nextQueue],
  [["?"], "These keys", () => $("#keys").showModal()],
];

/** Returns whether the key is one of ours. A key that is held down decides only once. */
function press(key, isRepeat = false) {
  const [, , act, { needsMoment, repeats } = {}] = COMMANDS.find(([keys]) => keys.includes(key)) ?? [];
  if (act && (stage.item || !needsMoment) && (repeats || !isRepeat)) act(key);
  return Boolean(act);
}

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || $("dialog[open]")) return;
  if (key === "Escape") return target.blur();
  if (target.matches("input, select") || (target.matches("button, summary") && [" ", "Enter"].includes(key))) return;
  if (press(key.length === 1 ? key.toLowerCase() : key, event.repeat)) event.preventDefault();
});

addEventListener("click", (event) => {
  const button = event.target.closest("button, summary");
  if (button?.dataset.key) press(button.dataset.key);
  if (button && "close" in button.dataset) button.closest("dialog").close();
  // After a click, Space and Enter are the page's keys again.
  if (button && event.detail && document.activeElement.matches("main button, nav button, footer button, summary")) {
    document.activeElement.blur();
  }
});

$("#naming form").onsubmit = (event) => answer(event.target.elements.typed.value);
$("#search").onsubmit = (event) => {
  event.preventDefault();
  const input = event.target.elements.words;
  input.blur();
  showDescribed(input.value);
};
$("#show-keys").onclick = () => press("?");
$("#alert button").onclick = () => ($("#alert").hidden = true);
$("#keys dl").append(
  ...COMMANDS.map(([keys, meaning]) => {
    const names = keys === DIGITS ? ["1–9"] : keys.map((key) => SHOWN_AS[key] ?? key[0].toUpperCase() + key.slice(1));
    const term = element("dt", {}, ...names.map((name) => element("kbd", {}, name)));
    return element("div", {}, term, element("dd", {}, meaning));
  }),
);

queue.load();
progress.refresh();
