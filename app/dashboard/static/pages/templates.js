// The templates, from which first rows create estimators.

import { namedPath, request } from "../api.js";
import { confirmed } from "../confirm.js";
import { poll } from "../connection.js";
import { fillIfChanged, h } from "../dom.js";
import { shorten } from "../format.js";
import { form } from "../forms/form.js";
import { link } from "../links.js";
import { definitionLines } from "./details.js";

export const deleteForm = (path, what, consequence, onDeleted) =>
  form(null, h("button.danger", { "aria-label": `Delete ${what}` }, "Delete"), async () => {
    if (!(await confirmed(`Delete ${what}?`, consequence, "Delete"))) return;
    await request(path, { method: "DELETE" });
    onDeleted();
  });

function templateItem(template, refresh) {
  const { name, match, kind } = template;
  const settings = definitionLines(template, ["tags", "expire_after"]).slice(1).join("; ");
  const about = [h("a", { href: link("", { q: match }) }, h("code", match)), ` becomes a ${kind}`];
  return h(
    "li",
    h("div.grow", h("strong", name), h("p", about), h("p.muted.small", shorten(settings, 400))),
    deleteForm(namedPath("templates", name), `the template ${name}`, "The estimators that it created stay.", refresh),
  );
}

export async function templatesPage(show, signal) {
  const list = h("ul.items");

  async function load() {
    const templates = await request("templates", { signal });
    fillIfChanged(list, templates, () =>
      templates.length
        ? templates.map((template) => templateItem(template, () => refresh()))
        : h("li.muted", "There are no templates yet."),
    );
  }

  await load();
  const refresh = poll(signal, load);
  show(
    "Templates",
    h("div.heading", h("h1", "Templates"), h("a.button.primary.push", { href: link("new-template") }, "New template")),
    h("p.muted", "The first row for an unknown name creates an estimator from the template that matches it best."),
    h("section.card.flush", list),
  );
}
