// A card that shows one figure after another, and keeps the user's zoom and focus while it does.
//
// A figure has a `title`, and either a `message` or Plotly's `traces` and `layout` with a `legend` and a `description`
// for screen readers. Its `choices` are menus that each set one key of the address. A new `subject` ends a zoom.

import { arrange, fillIfChanged, h, legendItems, setOptions, setText } from "../dom.js";
import { remember } from "../links.js";
import { CONFIG, loadPlotly, styled } from "./plotly.js";

export class Panel {
  #title = h("h2");
  #menus = new Map();
  #controls = h("div.row.push");
  #legend = h("ul.legend");
  #message = h("p.nothing.loading", "Loading…");
  #plot = h("div.plot", { role: "img", hidden: true });
  #reset = h("button", { type: "button", hidden: true, onclick: () => this.#unzoom() }, "Reset zoom");
  #zoom = {};
  #figure = null;
  #isDragging = false;
  #isStale = false;
  #plotly = null;
  #signal;
  #redraw;

  /** `redraw` is called when the user has chosen something else to see. */
  constructor(title, signal, redraw) {
    setText(this.#title, title);
    this.#signal = signal;
    this.#redraw = redraw;
    const head = h("div.row", this.#title, this.#controls);
    this.element = h("section.card.panel", head, this.#legend, this.#message, this.#plot);
    this.#plot.addEventListener("pointerdown", () => (this.#isDragging = true));
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => this.#endDrag(), { signal });
    const resizing = new ResizeObserver(() => this.#fit());
    resizing.observe(this.#plot);
    signal.addEventListener("abort", () => {
      resizing.disconnect();
      this.#plotly?.purge(this.#plot);
    });
  }

  async show(figure) {
    if (figure.subject !== this.#figure?.subject) this.#zoom = {};
    this.#figure = figure;
    const { title, choices = [], legend = [], message, description } = figure;
    setText(this.#title, title);
    this.element.classList.toggle("tall", Boolean(figure.isTall));
    const menus = choices.filter(({ options }) => options.length > 1).map((choice) => this.#menu(choice));
    arrange(this.#controls, [this.#reset, ...menus]);
    const entries = legend.filter(Boolean);
    fillIfChanged(this.#legend, entries, () => legendItems(entries));
    if (message) setText(this.#message, message);
    else this.#plotly = await loadPlotly();
    this.#message.hidden = !message;
    this.#message.classList.remove("loading");
    this.#plot.hidden = Boolean(message);
    this.#plot.ariaLabel = `${title}. ${description ?? ""}`;
    await this.#draw();
  }

  #menu({ key, label, options, chosen }) {
    if (!this.#menus.has(key)) {
      const onchange = ({ target }) => {
        remember({ [key]: target.value });
        this.#redraw();
      };
      this.#menus.set(key, h("select", { "aria-label": label, title: label, onchange }));
    }
    const menu = this.#menus.get(key);
    // Changing the options would close a menu that the user has open.
    return menu === document.activeElement ? menu : setOptions(menu, options, chosen);
  }

  async #draw() {
    this.#isStale = this.#isDragging;
    const { message, traces, layout } = this.#figure;
    // Plotly cannot lay out a plot that is hidden, which is drawn once it has a size again.
    if (message || this.#isDragging || this.#signal.aborted || !this.#plot.clientWidth) return;
    const full = { ...styled(layout), ...this.#size() };
    for (const [axis, range] of Object.entries(this.#zoom)) Object.assign(full[axis], { range, autorange: false });
    this.#reset.hidden = !Object.keys(this.#zoom).length;
    const isFirst = !this.#plot.layout;
    await this.#plotly.react(this.#plot, traces.filter(Boolean), full, CONFIG);
    if (isFirst && !this.#signal.aborted) {
      this.#plot.on("plotly_relayout", (changes) => this.#noteZoom(changes));
      this.#plot.addEventListener("dblclick", () => this.#unzoom());
    }
  }

  #size() {
    return { width: this.#plot.clientWidth, height: this.#plot.clientHeight };
  }

  #fit() {
    const { width, height } = this.#size();
    const drawn = this.#plot.layout;
    if (this.#plotly && (drawn?.width !== width || drawn.height !== height)) requestAnimationFrame(() => this.#draw());
  }

  #noteZoom(changes) {
    for (const axis of ["xaxis", "yaxis"]) {
      if (Object.keys(changes).some((key) => key.startsWith(`${axis}.range`))) {
        this.#zoom[axis] = [...this.#plot.layout[axis].range];
        this.#reset.hidden = false;
      }
    }
  }

  #unzoom() {
    this.#zoom = {};
    this.#draw();
  }

  /** Plotly applies a drag after the pointer is up, and a redraw before that would lose it. */
  #endDrag() {
    if (!this.#isDragging) return;
    setTimeout(() => {
      this.#isDragging = false;
      if (this.#isStale) this.#draw();
    }, 300);
  }
}
