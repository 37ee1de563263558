// Joins the parts of the page. Filters and the chosen event are kept in the address, for a reload.

import { drawCurve, drawOverlay } from "./drawing.js";
import { showCursor, showGlance } from "./glance.js";
import { RankedList, classOf, titleOf } from "./list.js";
import { Others } from "./others.js";
import { Player } from "./player.js";
import { $, count, element, exactTime, get, latestOnly, offset, post, send, setZone, toast, wallClock } from "./tools.js";
import { Zones } from "./zones.js";

const DAY_S = 86400;
const REFRESH_MS = 20000;
const PAINT_MS = 66;
const PAGE_HITS = 50;

const state = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const fields = [...$("scope").elements, ...$("filters").elements].filter((field) => field.name);
const filters = () => Object.fromEntries(fields.map(({ name }) => [name, state[name]]).filter(([, value]) => value));

let overview, current, repeatSearch, knownTotal, lastSave;
const player = new Player(() => overview.results ?? "");
const list = new RankedList((item) => show(item, false));
const zones = new Zones(() => current.video_id);
const others = new Others(playMoment);

function remember(changes) {
  Object.assign(state, changes);
  history.replaceState(null, "", `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`);
}

const loadOverview = latestOnly(() => get("overview", filters()), (answer) => {
  overview = answer;
  setZone(overview.zone);
  $("title").textContent = overview.title;
  $("zone").textContent = `Times in ${overview.zone}`;
  const offer = (select, any, names) => select !== document.activeElement && select.replaceChildren(...(any ? [new Option(any, "")] : []), ...names.map((name) => new Option(name, name)));
  offer($("scope").camera, "All cameras", overview.cameras);
  offer($("scope").results, null, overview.all_results);
  offer($("filters").elements.label, "Any label", overview.labels);
  if ($("search-object").length !== overview.objects.length + 1) offer($("search-object"), "Anything", overview.objects);
  $("search-object").hidden = !overview.objects.length;
  $("classes").replaceChildren(...overview.labels.map((name) => new Option(name)));
  for (const field of fields) if (field !== document.activeElement) field.value = state[field.name] ?? "";
  Object.assign($("scope").results, { value: overview.results, hidden: overview.all_results.length < 2 });
  $("whole").hidden = !state.since && !state.until;
  $("latest").hidden = !overview.strips.some((strip) => strip.is_dated && strip.until - strip.since > DAY_S + 60);
  showGlance(overview, playMoment, zoom);
});

const loadList = latestOnly((ask) => ask(), (found, ask, noun) => {
  const isSearch = noun !== "event";
  repeatSearch = isSearch ? () => loadList(ask, noun) : null;
  $("count").textContent = count(found.total, noun);
  $("back").hidden = !isSearch;
  $("filters").hidden = isSearch;
  const none = Object.keys(filters()).length ? "None with these filters." : "None. The strips show what was covered.";
  const nearest = noun === "hit" ? ["The nearest footage, whether or not any shows it."] : [];
  $("list-note").textContent = [...(found.total ? nearest : [none]), ...(found.notes ?? [])].join(" ");
  if (isSearch) return list.show(found.items.slice(0, PAGE_HITS), found.total, async ({ length }) => found.items.slice(length, length + PAGE_HITS));
  knownTotal = found.all;
  // Events that were marked since may have left the filtered list, which moves the rest up.
  const stillListed = (item) => !state.verdict || state.verdict === (item.verdict?.decision ?? "unmarked");
  list.show(found.items, found.total, async (items) => (await get("events", { ...filters(), offset: items.filter(stillListed).length })).items);
});

const loadEvents = () => loadList(() => get("events", filters()), "event");

async function setFilters(changes) {
  remember(changes);
  await loadOverview();
  await (repeatSearch ?? loadEvents)();
}

function zoom(since, until) {
  return setFilters({ since: exactTime(Math.floor(since)), until: exactTime(Math.ceil(until)) });
}

async function search(name, query, noun = "hit") {
  toast("Searching…");
  await loadList(() => post(name, { ...filters(), ...query }), noun);
  $("toast").hidden = true;
  if (list.items.length && !zones.isOpen) list.choose(0);
}

async function playMoment(timeline, at) {
  const moment = await get("moment", { timeline, at });
  if (moment.at - at > 2) toast("No readable footage then. This is the next.");
  list.highlight(-1);
  return show(moment, true);
}

async function show(item, isMoment) {
  if (current?.timeline !== item.timeline) zones.draft = [];
  current = item;
  remember({ event: item.event_id });
  $("controls").disabled = false;
  $("playing").textContent = [...new Set([item.camera, titleOf(item)])].join(" · ");
  showVerdict();
  await Promise.all([player.open(item, isMoment), zones.load()]);
}

function showVerdict() {
  const { verdict } = current;
  $("real").ariaPressed = verdict?.decision === "real";
  $("false").ariaPressed = verdict?.decision === "false";
  $("false").disabled = !current.event_id;
  $("unmark").hidden = !verdict;
  $("class").value = classOf(current);
  $("note").value = verdict?.note ?? "";
}

// With no event or hit chosen, it is the moment that is playing.
async function seen() {
  return player.view?.goesOn && player.view.item === current ? get("moment", { timeline: current.timeline, at: player.at, around: true }) : current;
}

async function mark(decision) {
  const [item, label, note] = [current, $("class").value, $("note").value];
  document.activeElement.blur();
  // In turn, or a quick change of mind could be saved before the verdict that it undoes.
  const saving = Promise.all([seen(), lastSave]).then(([its]) => post("verdict", { seen: its, decision, label, note }));
  lastSave = saving.catch(() => {});
  // The next key must fall on the next event, however slow the store is.
  if (decision && list.items[list.index] === item) list.step(1);
  item.verdict = (await saving).verdict;
  list.redraw(item);
  if (item === current) showVerdict();
  if (!list.items.includes(item)) toast(decision ? `Marked ${decision}.` : "Unmarked.");
}

async function exportClip() {
  toast("Cutting the clip…");
  const response = await send("export", await seen());
  const download = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  const link = element("a", { download, href: URL.createObjectURL(await response.blob()) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
  const lacking = decodeURIComponent(response.headers.get("Vad-Lacking"));
  toast(`Exported ${download}${lacking ? `, but not ${lacking}` : "."}`, Boolean(lacking));
}

function paint() {
  const { view, at, place, video } = player;
  if (!view) return;
  drawCurve(view, at);
  drawOverlay(view, at, zones.shown);
  showCursor(view.item.timeline, at);
  others.follow(player);
  $("play").textContent = video.paused ? "Play" : "Pause";
  if (place) $("clock").textContent = `${view.item.is_dated ? `${wallClock(at)} · ` : ""}${place.path.split("/").pop()} at ${offset(place.time_s)}`;
}

// A scan or a watch may be adding to the store. The list is not moved under the reviewer's hands.
async function refresh() {
  await loadOverview();
  if (overview.all_events > knownTotal && !repeatSearch) {
    $("back").hidden = false;
    $("back").textContent = `Show ${count(overview.all_events - knownTotal, "new event")}`;
  }
}

const onSubmit = (id, act) => ($(id).onsubmit = (event) => (event.preventDefault(), act()));
onSubmit("verdict", () => mark("real"));
onSubmit("search", () => {
  const [text, object] = [$("search-text").value, $("search-object").value];
  document.activeElement.blur();
  return search("search", { text, object }, object && !text.trim() ? "visit" : "hit");
});
for (const field of fields) field.onchange = () => (field.blur(), setFilters({ [field.name]: field.value }));

Object.entries({
  false: () => mark("false"),
  unmark: () => mark(null),
  play: () => player.toggle(),
  export: exportClip,
  similar: async () => search("search", { like: await seen() }),
  moved: () => search("movement", { video_id: current.video_id, polygon: zones.polygon }, "movement"),
  back: () => (($("back").textContent = "Back to events"), loadEvents()),
  whole: () => setFilters({ since: "", until: "" }),
  latest: () => {
    const { until } = overview.strips.find((strip) => strip.is_dated);
    return zoom(until - DAY_S, until);
  },
  curve: ({ offsetX, target }) => player.view && player.seek(player.view.since + (offsetX / target.clientWidth) * (player.view.until - player.view.since)),
  overlay: () => zones.isOpen || player.toggle(),
  toast: () => ($("toast").hidden = true),
  "by-picture": () => $("picture").click(),
  "show-others": () => others.toggle(),
  "show-zones": () => zones.toggle(),
  "show-keys": () => $("keys").showModal(),
}).forEach(([id, act]) => $(id).addEventListener("click", async (event) => act(event)));

$("speed").onchange = ({ target }) => {
  player.video.playbackRate = player.video.defaultPlaybackRate = Number(target.value);
  target.blur();
};
$("sound").onchange = ({ target }) => ((player.video.muted = !target.checked), target.blur());
player.video.muted = !$("sound").checked;
$("picture").onchange = ({ target }) => {
  const reader = new FileReader();
  reader.onload = () => search("search", { picture: reader.result.split(",")[1], object: $("search-object").value });
  reader.readAsDataURL(target.files[0]);
  target.value = "";
};

const skip = (event, sign) => player.view && player.seek(player.at + sign * (event.shiftKey ? 0.1 : 2));
const KEYS = {
  j: () => list.step(1), arrowdown: () => list.step(1),
  k: () => list.step(-1), arrowup: () => list.step(-1),
  arrowleft: (event) => skip(event, -1), arrowright: (event) => skip(event, 1),
  r: (event) => event.repeat || $("real").click(), f: (event) => event.repeat || $("false").click(),
  u: () => $("unmark").click(), c: () => $("class").select(), n: () => $("note").focus(),
  " ": () => player.toggle(), o: () => $("show-others").click(), z: () => $("show-zones").click(),
  e: () => $("export").click(), "/": () => $("search-text").select(), "?": () => $("keys").showModal(),
};
addEventListener("keydown", (event) => {
  if (event.key === "Escape") document.activeElement.blur();
  const act = KEYS[event.key?.toLowerCase()];
  if (!act || event.ctrlKey || event.metaKey || event.altKey || $("keys").open || event.target.matches("input, select")) return;
  event.preventDefault();
  act(event);
});
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  toast(event.reason.message, true);
});

setInterval(paint, PAINT_MS);
setInterval(() => document.hidden || refresh(), REFRESH_MS);

async function start() {
  // A filter in the address may name a camera or results that are gone.
  await loadOverview().catch((error) => {
    toast(error.message, true);
    remember(Object.fromEntries(fields.map(({ name }) => [name, ""])));
    return loadOverview();
  });
  await loadEvents();
  if (list.items.length) list.choose(Math.max(0, list.items.findIndex((item) => item.event_id === state.event)));
}
start();
