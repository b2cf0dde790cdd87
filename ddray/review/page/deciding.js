// Saving and undoing decisions. The next clip does not wait for the server, but the word "Saved" does.

import { post } from "./api.js";
import { $, counted, nameOf, say, warn, whenOf, whoOf } from "./elements.js";
import * as progress from "./progress.js";
import * as queue from "./queue.js";
import * as stage from "./stage.js";

const undoable = [];
let unsaved = 0;
let undoing = Promise.resolve();

function redraw() {
  queue.draw();
  stage.draw();
  $("#undo").disabled = !undoable.length;
}

function changed() {
  redraw();
  stage.loadTrip();
  progress.refresh();
}

/** Resolves to what is needed to undo it, or to nothing if it failed. */
async function save(item, span, action, earlier) {
  await earlier;
  const { video, start_s, end_s, decision: before } = item;
  try {
    const decision = await post("decide", { video, ...span, action, about_s: item.isMarked ? null : [start_s, end_s] });
    Object.assign(item, { decision, failure: null });
    queue.note(item);
    return { item, decision, before };
  } catch (error) {
    item.failure = error.message;
    warn(`Not saved: ${whoOf(item)}, ${whenOf(item)}. ${error.message}`);
  }
}

/** `moments` are pairs of an item and its span. One undo takes them all back. */
export async function decide(moments, action) {
  let earlier = undoing;
  const saves = moments.map(([item, span]) => {
    const own = save(item, span, action, Promise.all([earlier, item.saving])).finally(() => {
      if (item.saving === own) item.saving = null;
    });
    return (earlier = item.saving = own);
  });
  const step = Promise.all(saves).then((each) => each.filter(Boolean));
  undoable.push(step);
  unsaved += 1;
  say("Saving…");
  redraw();
  const saved = await step;
  unsaved -= 1;
  if (!saved.length && undoable.includes(step)) undoable.splice(undoable.indexOf(step), 1);
  if (saved.length < moments.length) say("Not saved.");
  else if (!unsaved) say(savedText(saved));
  changed();
  if (queue.kind() === "worth") queue.loadMore();
}

function savedText(saved) {
  const [{ item, decision }] = saved;
  const what = saved.length > 1 ? counted(saved.length, "moment") : `${whoOf(item)}, ${whenOf(item)}`;
  const reason = saved.find((each) => each.decision.no_clip)?.decision.no_clip;
  return `Saved as ${nameOf(decision.action)}: ${what}.${reason ? ` It gives no label. ${reason}` : ""}`;
}

export function undo() {
  const step = undoable.pop();
  if (!step) return say("Nothing to undo here. Earlier decisions are under “Decided”.");
  undoing = undoing.then(async () => {
    const saved = await step;
    if (!saved.length) return;
    if (await takeBack(saved)) queue.open(saved[0].item);
    else undoable.push(step);
    redraw();
  });
}

export function remove(item) {
  if (item.decision && !item.saving) takeBack([{ item, decision: item.decision }]);
}

async function takeBack(saved) {
  try {
    await post("undo", { ids: saved.map((each) => each.decision.id) });
  } catch (error) {
    return warn(`Not undone. ${error.message}`);
  }
  for (const { item, decision, before } of saved) {
    queue.forget(decision.id, before);
    item.decision = before;
  }
  say(`Undone: ${counted(saved.length, "decision")}.`);
  changed();
  return true;
}

addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
