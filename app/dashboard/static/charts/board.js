// The panels of a page, redrawn together at a pace that suits what they cost.

import { Refusal, isOutage } from "../api.js";
import { arrange, h } from "../dom.js";
import { paced } from "../pace.js";
import { Panel } from "./panel.js";

const PAUSE_MS = 900;

/**
 * `plan` gives the pictures to show now. Each has a `title`, may be `wide`, and has a `draw` that gives its figure.
 * One that has an `element` instead is only given its place.
 */
export function board(signal, plan) {
  const element = h("div.panels", { "aria-busy": "true" });
  const panels = new Map();

  async function drawAll() {
    const { pictures, context } = await plan().catch((error) => {
      if (!isOutage(error)) throw error;
      return {};
    });
    if (!pictures) return;
    const drawn = pictures.filter(({ draw }) => draw);
    for (const picture of drawn.filter((each) => !panels.has(each))) {
      const panel = new Panel(picture.title, signal, () => redraw(true));
      panel.element.classList.toggle("wide", Boolean(picture.wide));
      panels.set(picture, panel);
    }
    arrange(
      element,
      pictures.map((picture) => (panels.get(picture) ?? picture).element),
    );
    await Promise.all(drawn.map((picture) => drawOne(picture, context)));
    element.ariaBusy = "false";
  }

  async function drawOne(picture, context) {
    const panel = panels.get(picture);
    try {
      await panel.show({ title: picture.title, ...(await picture.draw(context)) });
    } catch (error) {
      // During an outage the last figure stays, and the header says that the page is not live.
      if (signal.aborted || isOutage(error)) return;
      await panel.show({ title: picture.title, message: error.message });
      if (!(error instanceof Refusal)) reportError(error);
    }
  }

  const soon = paced(drawAll, { pause: PAUSE_MS, restRatio: 3, signal });
  let first = null;

  /** The first drawing is not paced: it waits for the library, which says nothing of how costly later ones are. */
  function redraw(urgently) {
    if (urgently) element.ariaBusy = "true";
    if (first) first.then(() => soon(urgently));
    else first = drawAll().catch((error) => signal.aborted || reportError(error));
  }

  for (const type of ["themechange", "tokenchange"]) addEventListener(type, () => redraw(true), { signal });
  return { element, redraw };
}
