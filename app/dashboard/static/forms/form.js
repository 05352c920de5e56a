// What every form shares: labelled fields, and one submission at a time with its outcome shown below.

import { fill, h } from "../dom.js";
import { inFormWords } from "./refusals.js";

let fieldCount = 0;

export const input = (attributes) =>
  h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

export function field(label, control, hint) {
  const id = `field-${++fieldCount}`;
  control.id = id;
  if (hint) control.setAttribute("aria-describedby", `${id}-hint`);
  return h("div.field", h("label", { for: id }, label), control, hint && h("small", { id: `${id}-hint` }, hint));
}

export const check = (label, control) => h("label.check", control, label);

/** `act` returns what to show, or throws why it could not. */
export function form(content, buttons, act) {
  const outcome = h("div.outcome", { role: "status" });
  const element = h("form.stack", { onsubmit, onclick }, content, h("div.row", buttons), outcome);

  /** The first click of a double click may have been answered already. */
  function onclick(event) {
    if (event.detail > 1 && event.target.type === "submit") event.preventDefault();
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    // Not disabled, which would take the focus away from it.
    const pressed = event.submitter ?? element;
    pressed.ariaDisabled = "true";
    try {
      fill(outcome, await act()).classList.remove("error");
    } catch (error) {
      fill(outcome, inFormWords(error.message, element)).classList.add("error");
    }
    element.ariaBusy = pressed.ariaDisabled = null;
  }

  return element;
}

export function parseJson(label, text) {
  try {
    return JSON.parse(text);
  } catch {
    throw new Error(`${label}: this is not valid JSON.`);
  }
}
