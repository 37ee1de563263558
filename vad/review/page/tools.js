// Requests, elements and times. Text reaches the page only as text nodes and attribute values.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const address = (name, query) => `${name}?${new URLSearchParams(query)}`;

export async function request(url, options) {
  const response = await fetch(url, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("`vad review` does not answer. Is it still running?");
  });
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

export const send = (name, body) => request(name, { method: "POST", body: JSON.stringify(body) });
export const get = async (name, query) => (await request(address(name, query))).json();
export const post = async (name, body) => (await send(name, body)).json();

export const plain = (message) => message.replace(/`([^`]*)`/g, "“$1”");

let toastTimer;
export function toast(message, isError = false) {
  clearTimeout(toastTimer);
  Object.assign($("toast"), { textContent: plain(message), className: isError ? "error" : "", hidden: false });
  if (!isError) toastTimer = setTimeout(() => ($("toast").hidden = true), 5000);
}

// Wraps a request so that only the answer to the latest call is used.
export function latestOnly(ask, use) {
  let calls = 0;
  return async (...given) => {
    const call = ++calls;
    const answer = await ask(...given);
    if (call === calls) return use(answer, ...given);
  };
}

let wallClockFormat;
export function setZone(timeZone) {
  wallClockFormat = new Intl.DateTimeFormat("sv-SE", { timeZone, dateStyle: "short", timeStyle: "medium" });
}

const localTime = (unix) => wallClockFormat.format(unix * 1000 + 1);
const minutesAhead = (unix) => Math.round((Date.parse(`${localTime(unix).replace(" ", "T")}Z`) / 1000 - unix) / 60);

export function exactTime(unix) {
  const minutes = minutesAhead(unix);
  return `${localTime(unix)}${minutes < 0 ? "-" : "+"}${new Date(Math.abs(minutes) * 60000).toISOString().slice(11, 16)}`;
}

// Around a change of the clocks, a time without its offset could be either of two.
export const wallClock = (unix) => (minutesAhead(unix - 7200) === minutesAhead(unix + 7200) ? localTime : exactTime)(unix);
export const offset = (seconds) => `${Math.floor(seconds / 3600)}:${new Date(seconds * 1000).toISOString().slice(14, 19)}`;
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share) => `${100 * share}%`;

export function duration(seconds) {
  if (seconds < 100) return `${Math.round(seconds)} s`;
  return seconds < 6000 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

// Clears a canvas and returns a context that draws in CSS pixels.
export function freshContext(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return { context, width, height };
}
