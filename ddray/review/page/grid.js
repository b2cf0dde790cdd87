// Moments that are like one another, or that words describe, side by side, to be accepted together.

import { clipOf, get, viewOf } from "./api.js";
import { decide } from "./deciding.js";
import { $, counted, element, joined, verdictOf, whenOf, whoOf } from "./elements.js";
import { setSource } from "./player.js";
import * as queue from "./queue.js";

const LOADERS = 2;
const dialog = $("#grid");
const form = $("#grid form");
let tiles = [];

const ticked = () => tiles.filter((tile) => tile.box.checked);
const usable = () => tiles.filter((tile) => tile.video.src && !tile.item.decision);

export function showLike({ video }, span, action) {
  show("More like this", action, get("like", { video, ...span }));
}

export function showDescribed(words) {
  show(`“${words}”`, "", get("search", { words }));
}

async function show(title, action, answer) {
  const hint = $("#grid .hint");
  const own = clear();
  $("#grid-title").textContent = title;
  form.elements.typed.value = action ?? "";
  hint.textContent = "Looking through the footage… The first search takes the longest.";
  dialog.showModal();
  try {
    own.push(...(await answer).items.map(tileOf));
  } catch (error) {
    if (own === tiles) hint.textContent = error.message;
    return;
  }
  if (own !== tiles) return;
  hint.textContent = own.length ? "The nearest come first, whether or not they fit. Tick those that do." : "Nothing was found.";
  $("#grid ul").replaceChildren(...own.map((tile) => tile.cell));
  own[0]?.box.focus();
  const waiting = own.values();
  for (let loader = 0; loader < LOADERS; loader++) loadClips(own, waiting);
}

async function loadClips(own, waiting) {
  for (const { item, video, note } of waiting) {
    try {
      const clip = await clipOf(viewOf(item.video, item));
      if (own !== tiles) return;
      const [start, end] = [item.start_s - clip.start_s, item.end_s - clip.start_s];
      setSource(video, clip.content);
      video.currentTime = Math.max(0, start);
      video.ontimeupdate = () => {
        if (video.currentTime > end || video.currentTime < start - 0.3) video.currentTime = start;
      };
      note.remove();
      count();
    } catch (error) {
      Object.assign(note, { textContent: error.isGone ? "Its footage has expired." : "It cannot be played.", title: error.message });
    }
  }
}

function tileOf(item) {
  const caption = joined(whoOf(item), whenOf(item).slice(0, 16));
  const box = element("input", { type: "checkbox", ariaLabel: caption });
  const video = element("video", { muted: true, loop: true, autoplay: true, playsInline: true });
  const note = element("span", { className: "note" }, "Loading…");
  const opener = element("button", { type: "button", ariaLabel: `Open ${caption}` }, "Open");
  opener.onclick = () => {
    dialog.close();
    queue.open(item);
  };
  const picture = element("label", {}, video, note, box, verdictOf(item));
  return { item, box, video, note, cell: element("li", {}, picture, element("small", { title: caption }, caption), opener) };
}

function clear() {
  for (const tile of tiles) setSource(tile.video, null);
  tiles = [];
  $("#grid ul").replaceChildren();
  count();
  return tiles;
}

function count() {
  const number = ticked().length;
  Object.assign($("#accept"), { disabled: !number, textContent: number ? `Accept ${counted(number, "moment")}` : "Accept" });
  Object.assign($("#tick-all"), { disabled: !number && !usable().length, textContent: number ? "Tick none" : "Tick all" });
}

$("#tick-all").onclick = () => {
  const wanted = ticked().length ? [] : usable();
  for (const tile of tiles) tile.box.checked = wanted.includes(tile);
  count();
};
$("#grid ul").onkeydown = (event) => {
  const columns = getComputedStyle(event.currentTarget).gridTemplateColumns.split(" ").length;
  const by = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
  if (!by) return;
  event.preventDefault();
  tiles[tiles.findIndex((tile) => tile.cell.contains(event.target)) + by]?.box.focus();
};
form.onchange = count;
form.onsubmit = (event) => {
  event.preventDefault();
  const moments = ticked().map(({ item }) => [item, { start_s: item.start_s, end_s: item.end_s }]);
  decide(moments, form.elements.typed.value);
  dialog.close();
};
dialog.onclose = () => dialog.open || clear();
