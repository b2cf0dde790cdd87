// The two timelines: the clip's, whose handles move a moment's boundaries, and the whole trip's.

import { $, coloured, elapsed, element, lengthOf, nameOf } from "./elements.js";

const TICKS = 4;
const CLICK_PIXELS = 4;
const clipStrip = $("#clip-strip");
const tripStrip = $("#trip-strip");

const shareOf = (time_s, whole) => Math.min(1, Math.max(0, (time_s - whole.start_s) / (whole.end_s - whole.start_s)));

function placed(made, span, whole) {
  const [left, right] = [shareOf(span.start_s, whole), shareOf(span.end_s, whole)];
  Object.assign(made.style, { left: `${100 * left}%`, width: `${100 * (right - left)}%` });
  return made;
}

function timeAt(strip, event, whole) {
  const box = strip.getBoundingClientRect();
  const share = Math.min(1, Math.max(0, (event.clientX - box.left) / box.width));
  return Math.round(10 * (whole.start_s + share * (whole.end_s - whole.start_s))) / 10;
}

function follow(strip, down, onMove, onEnd) {
  strip.setPointerCapture(down.pointerId);
  strip.onpointermove = onMove;
  strip.onpointerup = strip.onpointercancel = (event) => {
    strip.onpointermove = strip.onpointerup = strip.onpointercancel = null;
    if (event.type === "pointerup") onEnd(event);
  };
}

export function drawClipStrip(span, shown, time_s) {
  placed(clipStrip.querySelector(".span"), span, shown);
  clipStrip.querySelector(".playhead").style.left = `${100 * shareOf(time_s, shown)}%`;
  for (const handle of clipStrip.querySelectorAll(".handle")) {
    handle.style.left = `${100 * shareOf(span[handle.dataset.edge], shown)}%`;
  }
  $("#screen").classList.toggle("within", span.start_s <= time_s && time_s < span.end_s);
}

export function drawTrip(trip) {
  const mark = (span, className, who) => {
    const title = `${who}: ${nameOf(span.action)}, ${lengthOf(span)}`;
    return coloured(placed(element("div", { className, title, span }), span, trip), span.action);
  };
  tripStrip.querySelector(".marks").replaceChildren(
    ...(trip?.events ?? []).map((event) => mark(event, "found", "Found")),
    ...(trip?.decisions ?? []).map((decision) => mark(decision, "decided", "Decided")),
  );
  const times = trip ? Array.from({ length: TICKS + 1 }, (_, n) => (n * (trip.end_s - trip.start_s)) / TICKS) : [];
  $("#ticks").replaceChildren(...times.map((time_s) => element("span", {}, elapsed(time_s))));
}

export function drawPlaceInTrip(span, trip) {
  const frame = tripStrip.querySelector(".span");
  frame.hidden = !trip;
  if (trip) placed(frame, span, trip);
}

export function listenToClipStrip({ shown, seek, moveEdge, settle }) {
  clipStrip.onpointerdown = (down) => {
    const edge = down.target.dataset.edge;
    const move = (event) => {
      const time_s = timeAt(clipStrip, event, shown());
      if (edge) moveEdge(edge, time_s);
      seek(time_s);
    };
    if (!edge) move(down);
    follow(clipStrip, down, move, () => edge && settle(edge));
  };
}

export function listenToTripStrip({ trip, open, mark }) {
  tripStrip.onpointerdown = (down) => {
    const whole = trip();
    if (!whole) return;
    const spanTo = (event) => {
      const [start_s, end_s] = [down, event].map((each) => timeAt(tripStrip, each, whole)).sort((a, b) => a - b);
      return { start_s, end_s };
    };
    const end = (up) => {
      if (Math.abs(up.clientX - down.clientX) > CLICK_PIXELS) mark(spanTo(up));
      else if (down.target.span) open(down.target.span);
      else mark({ start_s: spanTo(up).start_s });
    };
    follow(tripStrip, down, (event) => drawPlaceInTrip(spanTo(event), whole), end);
  };
}
