// The settings of an estimator or a template, which can change while its data stays.

import { h, setOptions } from "../dom.js";
import { check, field, input } from "./form.js";

const numeric = (key, value, placeholder) => input({ "data-key": key, inputmode: "decimal", value, placeholder });

/** Null for nothing. What is not a number goes as it is, for the service to say why. */
export function numberIn({ value }) {
  return value.trim() ? (Number.isFinite(+value) ? +value : value) : null;
}

function readTags(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  const tags = lines.map((line) => line.trim().match(/^([^:]+?)\s*:\s*(.*)$/));
  if (tags.includes(null)) throw new Error("Tags: write each as key:value, on a line of its own.");
  return Object.fromEntries(tags.map(([, key, value]) => [key, value]));
}

/** Filled in from `given`, such as a summary. `read` gives only what the user has changed, so the rest is left alone. */
export function settingsFields(given = {}) {
  const [unit, length] = Object.entries(given.half_life ?? {}).find(([, each]) => each) ?? [];
  const halfLife = numeric("half_life", length, "never");
  const halfLifeUnit = setOptions(h("select"), ["observations", "seconds"], unit);
  const window = numeric("window", given.window?.seconds, "none");
  const [min, max] = ["min", "max"].map((end) => numeric(`valid.${end}`, given.valid?.[end], "any"));
  const clip = h("input", { type: "checkbox", checked: given.valid?.clip ?? false });
  const cumulative = h("input", { type: "checkbox", "data-key": "cumulative", checked: given.cumulative ?? false });
  const history = numeric("history", given.history, "256");
  const expiry = numeric("expire_after", given.expire_after, "never");
  const lines = Object.entries(given.tags ?? {}).map((pair) => pair.join(":"));
  const tags = h("textarea", { "data-key": "tags", rows: 2, placeholder: "site:berlin" }, lines.join("\n"));

  const fading = [
    field("Half-life", halfLife, "Lets old data fade, to follow something that drifts."),
    field("Half-life in", halfLifeUnit),
  ];
  const windowField = field("Window, in seconds", window, "In place of a half-life: only recent rows weigh.");
  const rare = h(
    "div.fields.roomy",
    field("Least valid value", min),
    field("Greatest valid value", max),
    field("Points of history", history),
    field("Delete after, in seconds", expiry, "Of no change."),
    check("Count a value outside as its bound", clip),
    check("Rows are running totals", cumulative),
  );
  const element = h(
    "div.stack",
    h("div.fields.roomy", fading, windowField, field("Tags", tags, "One key:value a line, for filtering.")),
    h("details", h("summary", "More settings"), rare),
  );

  function readAll() {
    const [least, most, fade, seconds] = [min, max, halfLife, window].map((control) =>
      control.parentElement.hidden ? null : numberIn(control),
    );
    return {
      half_life: fade === null ? null : { [halfLifeUnit.value]: fade },
      window: seconds === null ? null : { seconds },
      valid: least === null && most === null ? null : { min: least, max: most, clip: clip.checked },
      cumulative: cumulative.checked,
      tags: tags.value,
      history: numberIn(history),
      expire_after: numberIn(expiry),
    };
  }

  const initial = readAll();
  return {
    element,
    suit({ capabilities }) {
      for (const each of fading) each.hidden = !capabilities.includes("fade");
      windowField.hidden = !(capabilities.includes("fade") && capabilities.includes("merge"));
    },
    read() {
      const changed = Object.entries(readAll()).filter(
        ([key, now]) => JSON.stringify(now) !== JSON.stringify(initial[key]),
      );
      return Object.fromEntries(changed.map(([key, now]) => [key, key === "tags" ? readTags(now) : now]));
    },
  };
}
