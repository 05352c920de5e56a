// Changing an estimator's settings, resetting it and deleting it.

import { estimatorPath, request } from "../api.js";
import { confirmed } from "../confirm.js";
import { card, fillIfChanged, h } from "../dom.js";
import { counted } from "../format.js";
import { link } from "../links.js";
import { form } from "./form.js";
import { settingsFields } from "./settings.js";

const SETTINGS = ["kind", "half_life", "window", "valid", "cumulative", "tags", "history", "expire_after"];

export function manageForm(name, catalogue) {
  const holder = h("div");
  let fields, n;

  const saving = form(holder, h("button.primary", "Save"), async () => {
    const json = fields.read();
    if (!Object.keys(json).length) return "Nothing has changed.";
    update(await request(estimatorPath(name), { method: "PATCH", json }));
    return "Saved. The settings hold from now on.";
  });
  const resetting = form(null, h("button.danger", "Reset"), async () => {
    const loss = `Its ${counted(n, "row")} and its history are forgotten for good. Its model and settings stay.`;
    if (!(await confirmed(`Reset ${name}?`, loss, "Reset"))) return;
    await request(estimatorPath(name, "reset"), { method: "POST" });
    return "It is back at its prior.";
  });
  const deleting = form(null, h("button.danger", "Delete"), async () => {
    const loss = `It is removed for good, with its ${counted(n, "row")} and its history.`;
    if (!(await confirmed(`Delete ${name}?`, loss, "Delete"))) return;
    await request(estimatorPath(name), { method: "DELETE" });
    location.hash = link("");
  });

  /** What is being typed stays, unless the settings themselves have changed. */
  function update(summary) {
    n = summary.n;
    const settings = SETTINGS.map((key) => summary[key]);
    fillIfChanged(holder, settings, () => {
      fields = settingsFields(summary);
      fields.suit(catalogue.get(summary.kind));
      return fields.element;
    });
  }

  return { element: card("Settings", saving, h("div.row.perils", resetting, deleting)), update };
}
