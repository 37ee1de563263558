// Plays one camera's footage, file after file. Times are on the camera's timeline.

import { $, address, get, plain, request } from "./tools.js";

const AHEAD_S = 30;
const LEAD_IN_S = 2;
const ONWARD_S = 120;
const KEPT_S = 20;
const SLIVER_S = 0.1;

export class Player {
  video = $("video");
  view = null; // The stretch: its bounds, pieces of footage and scored steps.
  stream = null;

  constructor(resultsName) {
    this.resultsName = resultsName;
    this.video.onended = () => this.next();
    this.video.onplaying = this.video.onloadeddata = () => this.say("");
    this.video.onerror = () => this.stream && this.say("The browser could not play this stretch. Export it instead.");
  }

  get at() {
    return this.stream ? this.stream.at + this.video.currentTime : this.view?.since;
  }

  get place() {
    const { piece } = this.stream ?? {};
    return piece && { video_id: piece.video_id, time_s: Math.min(piece.end_s, piece.start_s + this.at - piece.at), path: piece.path };
  }

  say(text) {
    $("screen-note").textContent = plain(text);
  }

  // An event plays from just before it. A moment plays on for as long as there is footage.
  open(item, isMoment) {
    const [since, until] = item.context;
    return this.load(item, since, until, isMoment ? item.at : Math.max(since, item.at - LEAD_IN_S), isMoment);
  }

  async load(item, since, until, at, goesOn) {
    this.stop();
    this.say("Loading…");
    const loading = (this.loading = {});
    const found = await get("window", { video_id: item.video_id, since, until, results: this.resultsName() });
    if (loading !== this.loading) return;
    const last = found.pieces.at(-1);
    this.view = { ...found, item, goesOn, asked: until, since: found.pieces[0]?.at ?? since, until: last?.until ?? until };
    if (!last || last.until - SLIVER_S < at) return this.say("The footage ends here.");
    this.seek(at, true);
  }

  stop() {
    this.stream?.stopper.abort();
    this.stream = null;
    this.video.pause();
  }

  toggle() {
    if (!this.view) return;
    if (!this.stream || this.video.ended) this.seek(this.view.since, true);
    else if (this.video.paused) this.resume();
    else this.video.pause();
  }

  resume() {
    this.video.play().catch(() => {}); // Interrupted by the next choice, or not allowed before a click.
  }

  seek(at, plays = !this.video.paused) {
    const { video, stream, view } = this;
    const piece = view.pieces.find((piece) => piece.until - SLIVER_S > at) ?? view.pieces.at(-1);
    if (!piece) return;
    at = Math.max(piece.at, Math.min(at, piece.until - SLIVER_S));
    const within = at - stream?.at;
    if (stream?.piece === piece && video.buffered.length && video.buffered.start(0) - SLIVER_S <= within && within < video.buffered.end(0)) {
      video.currentTime = Math.max(0, within);
    } else {
      this.stop();
      const started = (this.stream = { piece, at, stopper: new AbortController() });
      this.feed(started).catch((error) => {
        if (started !== this.stream) return;
        this.video.pause();
        this.say(error.message);
      });
    }
    if (plays) this.resume();
  }

  next() {
    const { view, stream } = this;
    const piece = stream && view.pieces[view.pieces.indexOf(stream.piece) + 1];
    if (piece) this.seek(piece.at, true);
    else if (view.goesOn && view.item.is_dated && view.until > view.asked - 1) {
      this.load(view.item, view.until - KEPT_S, view.until + ONWARD_S, view.until, true);
    }
  }

  async feed({ piece, at, stopper: { signal } }) {
    const source = new MediaSource();
    const opened = once(source, "sourceopen");
    URL.revokeObjectURL(this.video.src);
    this.video.src = URL.createObjectURL(source);
    const query = { video_id: piece.video_id, start_s: piece.start_s + at - piece.at, end_s: piece.end_s };
    const reader = await request(address("play", query), { signal }).then(async (response) => {
      await opened;
      source.addSourceBuffer(response.headers.get("Content-Type"));
      return response.body.getReader();
    });
    const buffer = source.sourceBuffers[0];
    const endS = () => (buffer.buffered.length ? buffer.buffered.end(buffer.buffered.length - 1) : 0);
    for (let block; !(block = await reader.read()).done; ) {
      buffer.appendBuffer(block.value);
      await once(buffer, "updateend");
      while (!signal.aborted && endS() - this.video.currentTime > AHEAD_S) await new Promise((wake) => setTimeout(wake, 250));
    }
    if (!endS()) throw new Error("No picture of this time could be decoded.");
    source.endOfStream();
  }
}

const once = (target, name) => new Promise((done) => target.addEventListener(name, done, { once: true }));
