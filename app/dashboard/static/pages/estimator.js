// One estimator, live.

import { Refusal, estimatorPath, kinds, request } from "../api.js";
import { board } from "../charts/board.js";
import { picturesFor } from "../charts/choose.js";
import { fillIfChanged, h } from "../dom.js";
import { manageForm } from "../forms/manage.js";
import { predictForm } from "../forms/predict.js";
import { sendForm } from "../forms/send.js";
import { uploadForm } from "../forms/upload.js";
import { link, param } from "../links.js";
import { follow } from "../live.js";
import { every, paced } from "../pace.js";
import { entriesOf, hasCurve, mainEntry } from "../quantities.js";
import { series } from "../theme.js";
import { tagsOf, traitsOf } from "../traits.js";
import { details } from "./details.js";
import { firing } from "./firing.js";
import { headline } from "./headline.js";
import { incidentList } from "./incidents.js";

export async function estimatorPage(show, signal) {
  const name = param("name");
  if (!name) throw new Refusal(404, "The link names no estimator.");
  let [summary, catalogue] = await Promise.all([request(estimatorPath(name), { signal }), kinds()]);
  let shown;
  let kept = {};
  const labels = [];

  const about = h("div.row");
  const compare = h("a.button.push", { href: link("compare", { names: name }) }, "Compare with…");
  const gone = h(
    "p.outcome.error",
    { role: "alert", hidden: true },
    "This estimator has been deleted. If it is made again, it will show here.",
  );
  const [troubles, figures, incidents, foot] = [firing(name, signal), headline(), incidentList(), details(name)];
  const managing = manageForm(name, catalogue);
  const predicting = predictForm(name);
  const forms = [sendForm(name), predicting, uploadForm(name, signal, refresh)];

  /** Everything that the parts of the page draw from. */
  function view(summary) {
    const entries = entriesOf(summary);
    const answers = new Map();
    return {
      summary,
      entries,
      entry: entries.find(({ id }) => id === param("of")) ?? mainEntry(summary, entries),
      traits: traitsOf(summary, catalogue.get(summary.kind)),
      ask(question, query) {
        const key = JSON.stringify([question, query]);
        if (!answers.has(key)) answers.set(key, request(estimatorPath(name, question), { query, signal }));
        return answers.get(key);
      },
      predict: (json) => request(estimatorPath(name, "predict"), { method: "POST", json, signal }),
      // A label keeps its colour when the ranking changes.
      colourOf: (label) => series(labels.includes(label) ? labels.indexOf(label) : labels.push(label) - 1),
    };
  }

  function writeText() {
    shown = view(summary);
    const tags = tagsOf(summary);
    const chip = (tag) => h("a.chip", { href: link("", { tag }) }, tag);
    fillIfChanged(about, [summary.kind, tags], () => [
      h("span.muted", { title: catalogue.get(summary.kind).use }, summary.kind),
      tags.map(chip),
    ]);
    for (const part of [troubles, figures, incidents, foot]) part.update(shown);
    for (const form of [...forms, managing]) form.update(summary, shown.traits);
    predicting.element.hidden = !shown.traits.predicts;
    compare.hidden = !shown.entries.some(hasCurve) || Boolean(shown.traits.period) || shown.traits.isSeries;
  }

  async function refresh() {
    summary = await request(estimatorPath(name), { signal }).catch(() => summary);
    writeText();
  }

  /** What pictures keep from one drawing to the next, for as long as the model stays the same. */
  function memoryFor({ kind, prior, params }) {
    const model = JSON.stringify([kind, prior, params]);
    if (kept.model !== model) kept = { model, memory: new Map() };
    return kept.memory;
  }

  const charts = board(signal, async () => {
    writeSoon(true);
    // Events can lag by seconds, and an older interval would be shaded on a newer curve.
    const fresh = gone.hidden && (await request(estimatorPath(name), { signal }).catch(() => summary));
    if (!fresh) return { pictures: [] };
    const context = { ...view(fresh), memory: memoryFor(fresh) };
    const pictures = await picturesFor(context);
    return { context, pictures: fresh.incidents ? pictures.toSpliced(1, 0, incidents) : pictures };
  });
  const writeSoon = paced(writeText, { pause: 250, signal });

  writeText();
  const heading = h("div.heading", h("h1", name), about, compare);
  const columns = h(
    "div.columns",
    forms.map(({ element }) => element),
  );
  const parts = [troubles.element, figures.element, charts.element, columns, foot.element, managing.element];
  const body = h("div.parts", parts);
  show(name, heading, gone, body);
  charts.redraw();
  troubles.start();
  every(1000, signal, () => figures.update(shown));
  follow([name], signal, (_, latest) => {
    gone.hidden = Boolean(latest);
    body.hidden = !latest;
    if (latest) summary = latest;
    else kept = {};
    writeSoon();
    charts.redraw();
  });
}
