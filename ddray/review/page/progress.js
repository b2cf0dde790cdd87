// Each action's precision so far, the labels that are still lacking, and the keys that give an action.

import { facts, get } from "./api.js";
import { $, actionTag, counted, element, percent, warn } from "./elements.js";
import { offerFilters } from "./queue.js";

const MOST_KEYS = 9;
let isStale = false;
let loading = null;

/** Those that the keys 1 to 9 give. */
export let keyed = [];

/** However often it is called, one request is under way at a time. */
export function refresh() {
  isStale = true;
  loading ??= (async () => {
    while (isStale) {
      isStale = false;
      await get("progress").then(draw, (error) => warn(error.message));
    }
    loading = null;
  })();
}

function draw({ actions, events, reviewed, wanted, choices }) {
  offerFilters(choices);
  Object.assign($("#progress progress"), { max: events || 1, value: reviewed });
  $("#reviewed").textContent = `${reviewed.toLocaleString("en")} of ${counted(events, "event")}`;
  const found = actions.filter((each) => choices.action.includes(each.action));
  $("#precision").replaceChildren(...found.map(precision));
  $("#labels").replaceChildren(...actions.map((each) => labels(each, wanted)));
  const names = actions.map((each) => each.action);
  $("#known-actions").replaceChildren(...[...names, ...facts.unjudged].map((name) => new Option("", name)));
  const others = names.filter((name) => name !== facts.normal).slice(0, MOST_KEYS);
  if ($("#others").children.length && JSON.stringify(others) === JSON.stringify(keyed)) return;
  keyed = others;
  const buttons = keyed.map((name, at) => keyButton(`${at + 1}`, actionTag(name)));
  $("#others").replaceChildren(...buttons, keyButton("a", "Another action…"));
}

function keyButton(key, label) {
  const button = element("button", {}, label, " ", element("kbd", {}, key.toUpperCase()));
  button.dataset.key = key;
  return button;
}

function entry(action, figure, remark, className = "") {
  const term = element("dt", {}, actionTag(action));
  return element("div", {}, term, element("dd", {}, figure), element("dd", { className: `remark ${className}` }, remark));
}

function precision({ action, reviewed, right }) {
  return entry(action, reviewed ? percent(right / reviewed) : "–", reviewed ? `${right} of ${reviewed} right` : "none reviewed");
}

function labels({ action, examples, drivers }, wanted) {
  const lacks = [
    examples < wanted.examples && counted(wanted.examples - examples, "label"),
    drivers < wanted.drivers && counted(wanted.drivers - drivers, "driver"),
  ].filter(Boolean);
  const remark = lacks.length ? `lacks ${lacks.join(" and ")}` : `from ${counted(drivers, "driver")}`;
  return entry(action, examples.toLocaleString("en"), remark, lacks.length && examples ? "lacking" : "");
}

const path = /^[\w@%+=:,./-]+$/.test(facts.labels) ? facts.labels : `'${facts.labels.replaceAll("'", `'"'"'`)}'`;
$("#command").textContent = `ddray train ${path} --out model`;
