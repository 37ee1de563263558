// Drawing a zone on the picture, and keeping it.

import { pictureArea } from "./drawing.js";
import { $, element, get, post, toast } from "./tools.js";

const LEAST_DRAG = 0.02;

export class Zones {
  saved = [];
  draft = [];

  constructor(videoId) {
    this.videoId = videoId;
    const overlay = $("overlay");
    let pressed = null;
    overlay.onpointerdown = (event) => {
      if (!this.isOpen || !$("video").videoWidth) return;
      pressed = pointOf(event);
      overlay.setPointerCapture(event.pointerId);
    };
    overlay.onpointermove = (event) => {
      const [x, y] = pointOf(event);
      if (!pressed || Math.hypot(x - pressed[0], y - pressed[1]) < LEAST_DRAG) return;
      Object.assign(this, { isRectangle: true, dragged: pressed, draft: [pressed, [x, pressed[1]], [x, y], [pressed[0], y]] });
    };
    overlay.onpointerup = () => {
      if (pressed && this.dragged !== pressed) Object.assign(this, { draft: [...(this.isRectangle ? [] : this.draft), pressed], isRectangle: false });
      pressed = null;
    };
    $("clear-zone").onclick = () => (this.draft = []);
    $("zone-use").onchange = () => ($("zone-hours").hidden = $("zone-use").value !== "alert");
    $("zone-form").onsubmit = (event) => {
      event.preventDefault();
      return this.save();
    };
  }

  get isOpen() {
    return !$("zones").hidden;
  }

  get shown() {
    return this.isOpen ? [...this.saved, { polygon: this.draft, use: "draft" }] : [];
  }

  get polygon() {
    if (this.draft.length < 3) throw new Error("First draw the zone on the picture.");
    return this.draft;
  }

  toggle() {
    $("zones").hidden = this.isOpen;
    $("verdict").hidden = this.isOpen;
    $("show-zones").ariaPressed = this.isOpen;
    $("overlay").classList.toggle("drawing", this.isOpen);
    if (this.isOpen) $("video").pause();
    return this.load();
  }

  async load() {
    if (this.isOpen) this.list(await get("zones", { video_id: this.videoId() }));
  }

  async save() {
    const use = $("zone-use").value;
    const rule = use === "alert" ? { alert: $("zone-hours").value || "always" } : { use };
    await this.change({ name: $("zone-name").value, polygon: this.polygon, ...rule }, "Saved");
    this.draft = [];
    $("zone-name").value = "";
  }

  async change(zone, done) {
    this.list(await post("zones", { video_id: this.videoId(), ...zone }));
    toast(`${done}. The next \`vad score\` or \`vad scan\` applies it.`);
  }

  list(zones) {
    this.saved = zones;
    $("zone-list").replaceChildren(...zones.map(({ name, use, alert, rule, is_drawn }) =>
      element("button", { disabled: !is_drawn, title: is_drawn ? "Remove it" : "From the cameras file", onclick: () => this.change({ name }, "Removed") },
        `${name}: ${[...new Set([alert ? `alert ${alert}` : use, rule])].filter(Boolean).join(", ")}${is_drawn ? " ✕" : ""}`)));
  }
}

function pointOf({ offsetX, offsetY }) {
  const { left, top, width, height } = pictureArea();
  return [(offsetX - left) / width, (offsetY - top) / height].map((share) => Math.min(1, Math.max(0, share)));
}
