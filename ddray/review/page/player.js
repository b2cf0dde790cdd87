// The looping clip, and the skeleton over it. Its times are those of the moment's video.

import { clipOf, facts, get } from "./api.js";
import { $, say } from "./elements.js";

const SIDES = { RIGHT: "#e69f00", LEFT: "#56b4e9" };
const SURE = 0.5;
const NEAR_S = 0.6;
const canvas = $("#screen canvas");

let video = $("#screen video");
/** It is not on the page, and holds the first picture of the clip that comes next. */
let spare = Object.assign(video.cloneNode(), { muted: true, preload: "auto" });
let prepared = null;
let view = null;
let clip = null;
let poses = [];
let showsSkeleton = false;
let lastDrawn;

export const shown = () => clip ?? view;
export const asked = () => view;
export const time = () => (shown()?.start_s ?? 0) + (clip ? video.currentTime : 0);

export function setSource(player, content) {
  URL.revokeObjectURL(player.src);
  if (content) player.src = URL.createObjectURL(content);
  else if (player.src) {
    player.removeAttribute("src");
    player.load();
  }
}

export async function prepare(wanted, from_s) {
  const playing = view;
  const loaded = await clipOf(wanted);
  if (view !== playing || prepared === loaded) return;
  setSource(spare, (prepared = loaded).content);
  spare.currentTime = placeIn(loaded, from_s);
}

const placeIn = (loaded, time_s) => Math.max(0, Math.min(time_s, loaded.end_s - 0.1) - loaded.start_s);

/** Resolves when the clip plays, or is known not to. */
export async function play(wanted, from_s) {
  [view, clip, poses] = [wanted, null, []];
  setSource(video, null);
  if (!wanted) return;
  curtain("loading", "Loading the clip…");
  if (showsSkeleton) loadSkeleton();
  try {
    const loaded = await clipOf(wanted);
    if (view !== wanted) return;
    clip = loaded;
    if (clip === prepared && !spare.error) {
      video.replaceWith(spare);
      [video, spare, prepared] = [spare, video, null];
    } else setSource(video, clip.content);
    if (Math.abs(video.currentTime - placeIn(clip, from_s)) > 0.01) seek(from_s);
    curtain(null);
    video.play().catch(() => {}); // The next clip has taken its place, or the browser waits for a click.
  } catch (error) {
    if (view !== wanted) return;
    const advice = error.isGone ? "\n\nA decision still counts in the rankings, but gives no label." : "";
    curtain(error.isGone ? "gone" : "failed", (error.isGone ? "" : "The clip cannot be played: ") + error.message + advice);
  }
}

export function seek(time_s) {
  if (clip) video.currentTime = placeIn(clip, time_s);
}

export function togglePause() {
  if (!video.paused) video.pause();
  else if (clip) video.play().catch(() => {});
}

export function toggleSkeleton() {
  showsSkeleton = !showsSkeleton;
  $("#skeleton").ariaPressed = showsSkeleton;
  if (showsSkeleton && view && !poses.length) loadSkeleton();
}

async function loadSkeleton() {
  const wanted = view;
  try {
    const loaded = await get("skeletons", wanted);
    if (view === wanted) poses = loaded;
  } catch (error) {
    if (view === wanted) say(error.message);
  }
}

function curtain(kind, text = "") {
  Object.assign($("#curtain"), { hidden: !kind, className: kind ?? "" });
  $("#curtain p").textContent = text;
  $("#curtain button").hidden = kind !== "failed";
}

export function drawSkeleton() {
  const now_s = time();
  const distance = ([time_s]) => Math.abs(time_s - now_s);
  const nearest = poses.reduce((best, pose) => (distance(pose) < distance(best) ? pose : best), poses[0]);
  const joints = showsSkeleton && video.videoWidth && nearest && distance(nearest) < NEAR_S ? nearest[1] : null;
  if (joints === lastDrawn) return;
  lastDrawn = joints;
  // The canvas has the picture's shape, and is fitted to the screen as the picture is.
  canvas.width = 1280;
  canvas.height = joints ? Math.round((canvas.width * video.videoHeight) / video.videoWidth) : 1;
  const pen = Object.assign(canvas.getContext("2d"), { lineCap: "round" });
  for (const [joint, parent, side] of joints ? facts.limbs : []) {
    const ends = [joints[joint], joints[parent]];
    if (ends.some(([, , confidence]) => !confidence)) continue;
    Object.assign(pen, { strokeStyle: SIDES[side] ?? "#fff", lineWidth: ends[0][2] >= SURE ? 7 : 2 });
    pen.beginPath();
    for (const [x, y] of ends) pen.lineTo(x * canvas.width, y * canvas.height);
    pen.stroke();
  }
}

for (const each of [video, spare]) {
  each.onclick = togglePause;
  each.onplay = each.onpause = () => ($("#pause").textContent = video.paused ? "Play" : "Pause");
  each.onerror = () => clip && each === video && curtain("failed", "This browser cannot play H.264 video.");
}
$("#curtain button").onclick = () => play(view, view.start_s);
