// What the other cameras saw at the instant that is playing.

import { $, address, element, get, latestOnly } from "./tools.js";

const PLAYING_EVERY_S = 2;

export class Others {
  figures = new Map();
  shownAt = null;

  constructor(onPick) {
    this.load = latestOnly((place) => get("others", place), (others) => this.show(others, onPick));
  }

  toggle() {
    $("others").hidden = !$("others").hidden;
    $("show-others").ariaPressed = !$("others").hidden;
    this.shownAt = null;
  }

  // Stills are cut from the sources, so the next are asked for only when the last have come.
  follow(player) {
    const { at, place, video, view } = player;
    if ($("others").hidden || !place) return;
    const isNear = this.timeline === view.item.timeline && this.shownAt !== null && Math.abs(at - this.shownAt) < (video.paused ? 0.05 : PLAYING_EVERY_S);
    const isBusy = [...$("others").querySelectorAll("img")].some((picture) => !picture.complete && isInView(picture));
    if (isNear || isBusy) return;
    Object.assign(this, { shownAt: at, timeline: view.item.timeline });
    if (view.item.is_dated) this.load({ video_id: place.video_id, time_s: place.time_s });
    else $("others").replaceChildren("This file has no known time, so no other camera can be matched to it.");
  }

  show(others, onPick) {
    const figures = others.map(({ camera, timeline, at, place }) => {
      if (!place) return element("figure", { className: "faint" }, `${camera}: no footage then`);
      if (!this.figures.has(timeline)) {
        this.figures.set(timeline, element("figure", {}, element("img", { loading: "lazy", alt: "" }), element("figcaption", {}, camera)));
      }
      const figure = this.figures.get(timeline);
      figure.onclick = () => onPick(timeline, at);
      figure.firstChild.src = address("still", { ...place, side: 480 });
      return figure;
    });
    $("others").replaceChildren(...(figures.length ? figures : ["No other camera has known times."]));
  }
}

const isInView = (picture) => picture.getBoundingClientRect().top < $("others").getBoundingClientRect().bottom;
