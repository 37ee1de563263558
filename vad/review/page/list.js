// The ranked events or hits. Cards are fetched and made a page at a time, as they come into view.

import { $, address, duration, element, offset, wallClock } from "./tools.js";

const NEAR_THE_END_PIXELS = 600;

const isChange = (item) => item.subject && !item.track_id;
// Whether its label is a class that the detector guessed at. A hit's label names its object.
const isGuess = (item) => item.event_id && !isChange(item) && !["unusual", "confirmed"].includes(item.label);

export const classOf = (item) => item.verdict?.label ?? (isGuess(item) ? item.label ?? "" : "");

export function titleOf(item) {
  if (item.verdict?.label) return item.verdict.label;
  if (!item.label) return item.camera;
  return classOf(item) ? `Resembles ${item.label}` : item.label[0].toUpperCase() + item.label.slice(1);
}

export class RankedList {
  items = [];
  index = -1;

  constructor(onChoose) {
    this.onChoose = onChoose;
    $("list").onscroll = ({ target }) => {
      if (target.scrollHeight - target.scrollTop - target.clientHeight < NEAR_THE_END_PIXELS) this.extend();
    };
  }

  // `more` fetches the items from an offset on.
  show(items, total, more) {
    Object.assign(this, { items: [], index: -1, total, more, extending: null });
    $("list").replaceChildren();
    $("list").scrollTop = 0;
    this.add(items);
  }

  add(items) {
    $("list").append(...items.map((item) => this.card(item, this.items.push(item) - 1)));
  }

  extend() {
    const { items } = this;
    if (items.length >= this.total) return;
    this.extending ??= this.more(items)
      .then((next) => items === this.items && this.add(next))
      .finally(() => (this.extending = null));
    return this.extending;
  }

  async step(by) {
    if (this.index + by >= this.items.length - 5) await this.extend();
    if (this.items[this.index + by]) this.choose(this.index + by);
  }

  choose(index) {
    this.highlight(index);
    this.onChoose(this.items[index]);
  }

  highlight(index) {
    const list = $("list");
    list.querySelector("[aria-current]")?.removeAttribute("aria-current");
    this.index = index;
    const card = list.children[index];
    if (!card) return;
    card.setAttribute("aria-current", "true");
    // Only the list scrolls: on a narrow screen the player must stay in view.
    const [inner, outer] = [card.getBoundingClientRect(), list.getBoundingClientRect()];
    list.scrollTop += Math.min(0, inner.top - outer.top) + Math.max(0, inner.bottom - outer.bottom);
  }

  redraw(item) {
    const card = $("list").children[this.items.indexOf(item)];
    card?.lastChild.replaceWith(details(item));
    if (card) card.dataset.verdict = item.verdict?.decision ?? "";
  }

  card(item, index) {
    const card = element("li", { className: "card" }, thumbnail(item), details(item));
    card.onclick = () => {
      this.choose(index);
      $("screen").scrollIntoView({ block: "nearest" });
    };
    card.dataset.verdict = item.verdict?.decision ?? "";
    return card;
  }
}

const peakOf = (item) => ({ video_id: item.video_id, time_s: item.peak_s });

function beforeAndAfter(item) {
  return element("div", { className: "pictures" }, ...["before", "after"].map((name) => {
    const picture = element("img", { loading: "lazy", alt: "", src: address("change", { ...peakOf(item), zone: item.zone, name }) });
    const figure = element("figure", {}, picture, element("figcaption", {}, name));
    picture.onerror = () => figure.remove(); // It has been pruned.
    return figure;
  }));
}

function thumbnail(item) {
  const src = address("thumbnail", { ...peakOf(item), box: JSON.stringify(item.box), track_id: item.track_id ?? "" });
  const picture = element("img", { loading: "lazy", alt: "", src });
  const frame = element("div", { className: "thumbnail" }, picture);
  picture.onload = () => frame.classList.add("loaded");
  return frame;
}

function details(item) {
  const { verdict, score } = item;
  const when = item.is_dated ? wallClock(item.at) : `${item.path.split("/").pop()} at ${offset(item.peak_s)}`;
  const kind = item.event_id ? { className: "score", title: "Score" } : { className: "score likeness", title: "Likeness" };
  return element("div", {},
    element("div", { className: "title" },
      score ? element("span", kind, score.toFixed(item.event_id ? 2 : 3)) : null,
      element("b", {}, titleOf(item)),
      verdict && element("span", { className: `badge ${verdict.decision}` }, verdict.decision)),
    element("p", {}, [titleOf(item) !== item.camera && item.camera, when, duration(item.until - item.at)].filter(Boolean).join(" · ")),
    element("p", {}, [item.zone, item.objects.join(", ")].filter(Boolean).join(" · ")),
    element("p", { className: "faint" }, item.reason),
    isChange(item) && beforeAndAfter(item),
    verdict?.note && element("p", {}, element("i", {}, verdict.note)));
}
