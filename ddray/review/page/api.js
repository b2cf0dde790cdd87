// Requests to the server. Each carries the token of the page's own address.

const token = new URLSearchParams(location.search).get("token");
const MOST_CLIPS = 32;
const GONE = 410;
const clips = new Map();

export const facts = JSON.parse(document.getElementById("facts").textContent);

async function request(name, query, options) {
  let response;
  try {
    response = await fetch(`/api/${name}?${new URLSearchParams({ ...query, token })}`, options);
  } catch {
    throw new Error("The server does not answer. Start `ddray review` again, and open its new address.");
  }
  if (response.ok) return response;
  const isJson = response.headers.get("Content-Type") === "application/json";
  const error = new Error(isJson ? (await response.json()).error : await response.text());
  throw Object.assign(error, { isGone: response.status === GONE });
}

export async function get(name, query = {}) {
  return (await request(name, query)).json();
}

export async function post(name, content) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(content) };
  return (await request(name, {}, options)).json();
}

/** The stretch that is played for a span: its start, or its end, with a few seconds around it. */
export function viewOf(video, { start_s, end_s }, edge = "start_s") {
  const first = edge === "start_s" ? start_s : Math.max(start_s, end_s - facts.longest_s);
  const last = Math.min(end_s, first + facts.longest_s);
  return { video, start_s: first - facts.around_s, end_s: last + facts.around_s };
}

/** Resolves to the clip's content and the span that it really shows. The latest are kept. */
export function clipOf(view) {
  const key = JSON.stringify(view);
  const clip = clips.get(key) ?? download(view);
  clips.delete(key);
  clips.set(key, clip);
  clip.catch(() => clips.delete(key));
  if (clips.size > MOST_CLIPS) clips.delete(clips.keys().next().value);
  return clip;
}

async function download(view) {
  const response = await request("clip", view);
  const [start_s, end_s] = JSON.parse(response.headers.get("X-Span"));
  return { content: await response.blob(), start_s, end_s };
}
