// Creating an estimator, or a template for many.

import { createNamed, estimatorPath, kinds, request } from "../api.js";
import { card, fill, h } from "../dom.js";
import { capital } from "../format.js";
import { check, field, form, input } from "../forms/form.js";
import { prose, schemaFields } from "../forms/schema.js";
import { settingsFields } from "../forms/settings.js";
import { estimatorLink, link, param, remember } from "../links.js";

export const createPage = (show) => definitionPage(show, { isTemplate: false });
export const createTemplatePage = (show) => definitionPage(show, { isTemplate: true });

async function definitionPage(show, { isTemplate }) {
  const catalogue = await kinds();
  const title = isTemplate ? "New template" : "New estimator";
  const placeholder = isTemplate ? "such as temperatures" : "such as signup or temp.hall";
  const name = input({ required: true, maxlength: 200, placeholder });
  const match = input({ "data-key": "match", required: true, maxlength: 200, placeholder: "such as temp.*" });
  const withExample = h("input", { type: "checkbox" });
  const model = h("div.stack");
  const settings = settingsFields();
  let kind, params, prior;

  function choose(chosen) {
    kind = chosen;
    params = schemaFields("params", kind.params_schema, kind.example.spec.params);
    prior = schemaFields("prior", kind.prior_schema, kind.example.spec.prior);
    withExample.checked = false;
    settings.suit(kind);
    fill(
      model,
      h("h2", kind.kind),
      h("p.muted", prose(kind.description.split("\n\n")[0])),
      !params.isEmpty && params.element,
      !prior.isEmpty &&
        h(
          "details",
          { open: prior.isNeeded },
          h("summary", prior.isNeeded ? "Prior" : "Prior (optional)"),
          prior.element,
        ),
    );
  }

  withExample.onchange = () => {
    if (withExample.checked) for (const fields of [params, prior]) fields.fillExample();
  };

  async function create() {
    const chosen = name.value.trim();
    const definition = { kind: kind.kind, params: params.read(), prior: prior.read(), ...settings.read() };
    if (isTemplate) await createNamed("templates", chosen, { ...definition, match: match.value.trim() });
    else await createNamed("estimators", chosen, definition);
    if (withExample.checked)
      await request(estimatorPath(chosen, "observations"), { method: "POST", json: kind.example.observations });
    location.hash = isTemplate ? link("templates") : estimatorLink(chosen);
  }

  choose(catalogue.get(param("kind")) ?? catalogue.get("bernoulli"));
  const option = (each) => {
    const onchange = () => {
      remember({ kind: each.kind });
      choose(each);
    };
    const radio = h("input", { type: "radio", name: "kind", value: each.kind, checked: each === kind, onchange });
    return h("label", radio, h("span", capital(each.use), h("code", each.kind)));
  };
  const list = h("div.kinds", { role: "radiogroup", "aria-label": "Kind" }, [...catalogue.values()].map(option));
  const content = [
    field("Name", name),
    isTemplate && field("Names that match", match, "With * for any run of characters, and ? for any one."),
    model,
    settings.element,
    !isTemplate && check("Start with this kind's example and its data", withExample),
  ];
  show(
    title,
    h("h1", title),
    h(
      "div.creating",
      card("I want to estimate…", list),
      h("section.card", form(content, h("button.primary", "Create"), create)),
    ),
  );
  list.scrollTop = list.querySelector(":checked").parentElement.offsetTop - list.offsetTop - 100;
}
