// The strips. A click plays that moment, and a drag zooms in.

import { $, element, percent, wallClock } from "./tools.js";

const LEAST_DRAG_PIXELS = 6;
const cursor = element("div", { className: "cursor" });
let drawn = new Map();

export function showGlance(overview, onPick, onZoom) {
  drawn = new Map(overview.strips.map((strip) => [strip.timeline, [strip, stripElement(strip, onPick, onZoom)]]));
  const firstUndated = overview.strips.find((strip) => !strip.is_dated);
  $("strips").replaceChildren(
    ...[...drawn.values()].flatMap(([strip, picture]) => [
      ...(strip === firstUndated ? [element("p", { className: "undated" }, "No known time: each camera's files lie end to end")] : []),
      element("div", { className: "strip-row" },
        element("span", { className: "camera", title: strip.camera }, strip.camera),
        picture,
        element("span", { className: "caption", title: strip.caption }, strip.caption))]),
  );
  $("first-day").textContent = overview.first_day;
  $("axis").parentElement.hidden = !overview.ticks.length;
  $("axis").replaceChildren(...overview.ticks.map(([share, text]) => styled(element("span", {}, text), { left: percent(share) })));
  $("legend").replaceChildren(
    ...Object.entries(overview.legend).map(([name, background]) => element("span", {}, styled(element("i"), { background }), name)),
    element("span", {}, overview.is_coarse ? "Drag to zoom in and see the scores under the threshold." : "Click to play, drag to zoom."),
  );
  showProblems(overview);
}

function showProblems({ caveats, problems, more_problems: more }) {
  const lines = problems.map(({ path, kind, cause }) => [path, kind, cause].filter(Boolean).join(": "));
  if (more) lines.push(`and ${more} more, which “vad status” lists`);
  $("problems").hidden = !caveats.length && !lines.length;
  $("problems").firstChild.textContent = caveats.join("; ") || "Some files have warnings";
  $("problems").lastChild.replaceChildren(...lines.map((line) => element("li", {}, line)));
}

function styled(node, style) {
  Object.assign(node.style, style);
  return node;
}

function stripElement(strip, onPick, onZoom) {
  const node = element("div", { className: "strip" }, element("img", { src: strip.image, alt: strip.caption }));
  const dragged = element("div", { className: "dragged" });
  const shareAt = (x) => Math.min(1, Math.max(0, (x - node.getBoundingClientRect().left) / node.clientWidth));
  const timeAt = (x) => strip.since + shareAt(x) * (strip.until - strip.since);
  let pressedX = null;
  const isDrag = (x) => strip.is_dated && pressedX !== null && Math.abs(x - pressedX) >= LEAST_DRAG_PIXELS;
  node.onpointerdown = (event) => {
    pressedX = event.clientX;
    node.setPointerCapture(event.pointerId);
  };
  node.onpointermove = ({ clientX: x }) => {
    if (strip.is_dated) node.title = wallClock(timeAt(x));
    if (!isDrag(x)) return;
    const [left, right] = [shareAt(Math.min(x, pressedX)), shareAt(Math.max(x, pressedX))];
    node.append(styled(dragged, { left: percent(left), width: percent(right - left) }));
  };
  node.onpointerup = ({ clientX: x }) => {
    if (isDrag(x)) onZoom(timeAt(Math.min(x, pressedX)), timeAt(Math.max(x, pressedX)));
    else if (pressedX !== null) onPick(strip.timeline, timeAt(x));
    node.onpointercancel();
  };
  node.onpointercancel = () => {
    pressedX = null;
    dragged.remove();
  };
  return node;
}

export function showCursor(timeline, at) {
  const [strip, node] = drawn.get(timeline) ?? [];
  if (!strip) return cursor.remove();
  if (cursor.parentElement !== node) node.append(cursor);
  cursor.style.left = percent((at - strip.since) / (strip.until - strip.since));
}
