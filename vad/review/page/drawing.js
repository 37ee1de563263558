// What is drawn with the video: its score curve, the box around the motion, and zones.

import { $, freshContext } from "./tools.js";

const PEAK_S = 0.5;
const ZONE_COLOURS = { ignore: "#9aa5b4", watch: "#3ddc97", alert: "#ff6b5e", line: "#ffd23f", draft: "#5aa2ff" };

export function drawCurve({ since, until, steps, threshold, item, pieces }, at) {
  const { context, width, height } = freshContext($("curve"));
  const x = (time) => ((time - since) / (until - since)) * width;
  const y = (score) => height - 2 - score * (height - 6);
  const fill = (colour, from, to, top = 0) => {
    context.fillStyle = colour;
    context.fillRect(Math.round(x(from)), top, Math.max(1, Math.round(x(to)) - Math.round(x(from))), height);
  };
  pieces.slice(1).forEach((piece, n) => piece.at - pieces[n].until > 1 && fill("#d5d9df", pieces[n].until, piece.at));
  if (item.score || item.reason) fill("#1f5fd118", item.at, item.until);
  for (const [from, to, score] of steps) {
    if (score === null) fill("#a78bda", from, to);
    else fill(score >= threshold ? "#e2543a" : "#9dbfb2", from, to, y(score));
  }
  context.fillStyle = "#5f6b7a";
  for (let left = 0; left < width; left += 8) context.fillRect(left, Math.round(y(threshold)), 4, 1);
  context.font = "11px system-ui, sans-serif";
  const label = [`threshold ${threshold.toFixed(2)}`, 6, Math.max(11, y(threshold) - 4)];
  Object.assign(context, { strokeStyle: "#f6f8fb", lineWidth: 3, lineJoin: "round" }).strokeText(...label);
  context.fillText(...label);
  context.fillStyle = "#1f5fd1";
  context.fillRect(x(at) - 1, 0, 2, height);
}

// Where the picture lies within its letterbox.
export function pictureArea() {
  const { videoWidth, videoHeight, clientWidth, clientHeight } = $("video");
  const scale = Math.min(clientWidth / videoWidth, clientHeight / videoHeight);
  const [width, height] = [videoWidth * scale, videoHeight * scale];
  return { left: (clientWidth - width) / 2, top: (clientHeight - height) / 2, width, height };
}

export function drawOverlay({ steps, threshold, item }, at, zones) {
  const { context } = freshContext($("overlay"));
  if (!$("video").videoWidth) return;
  const area = pictureArea();
  const outline = (corners, colour) => {
    context.beginPath();
    for (const [x, y] of corners) context.lineTo(area.left + x * area.width, area.top + y * area.height);
    context.closePath();
    Object.assign(context, { strokeStyle: colour, fillStyle: `${colour}44`, lineWidth: 2 });
    context.stroke();
  };
  const [, , score, stepBox] = steps.find(([from, to]) => from <= at && at < to) ?? [];
  // A step's box may be another visitor's, and a visit's own box fits only at its peak.
  const ownBox = (!item.track_id || Math.abs(at - item.peak) < PEAK_S) && item.box;
  const box = item.subject ? ownBox : score >= threshold && stepBox;
  if (box) outline([[box[0], box[1]], [box[2], box[1]], [box[2], box[3]], [box[0], box[3]]], "#ffd23f");
  for (const { name, polygon, use, alert } of zones) {
    outline(polygon, ZONE_COLOURS[alert ? "alert" : use]);
    context.fill();
    Object.assign(context, { fillStyle: "#fff", font: "600 12px system-ui, sans-serif" });
    const dots = polygon.map(([x, y]) => [area.left + x * area.width, area.top + y * area.height]);
    if (use === "draft") dots.forEach(([x, y]) => context.fillRect(x - 3, y - 3, 6, 6));
    else context.fillText(name, dots[0][0] + 5, dots[0][1] + 15);
  }
}
