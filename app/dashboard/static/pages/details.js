// The foot of an estimator's page: every estimate as a table, and its definition.

import { estimatorPath } from "../api.js";
import { curl } from "../curl.js";
import { card, fillIfChanged, h, setText, table } from "../dom.js";
import { NOTHING, number, percent, spell } from "../format.js";

const SETTINGS = ["kind", "prior", "params", "half_life", "window", "valid", "cumulative", "posterior"];
const LONGEST_DEFINITION = 4000;

export function details(name) {
  const body = h("tbody");
  const notes = h("ul.notes");
  const definition = h("pre.definition", { tabindex: 0 });
  const command = h("pre");
  const headings = ["Quantity", ["Value", ".number"], ["sd", ".number"], ["95% interval", ".number"]];
  const element = h(
    "div.columns",
    h(
      "section.card.flush",
      h("h2", "Estimates"),
      h("div.scroller.estimates", { tabindex: 0 }, table("", headings, body)),
    ),
    card("Model", definition, notes, h("h2", "From a terminal"), command),
  );

  function update({ summary, entries }) {
    const rows = entries.map((entry) => {
      const { value, interval } = spell(entry);
      return [entry.label, value, (entry.isShare ? percent : number)(entry.sd, entry.sd), interval || NOTHING];
    });
    fillIfChanged(body, rows, () =>
      rows.map(([label, ...cells]) =>
        h(
          "tr",
          h("th", { scope: "row" }, label),
          cells.map((cell) => h("td.number", cell)),
        ),
      ),
    );
    element.firstChild.hidden = !rows.length;
    fillIfChanged(notes, summary.notes, () => summary.notes.map((note) => h("li", note)));
    const given = SETTINGS.filter((key) => summary[key] === true || Object.keys(summary[key] ?? {}).length);
    const text = given
      .map((key) => `${key}: ${JSON.stringify(summary[key], null, 1).replace(/\n\s*/g, " ")}`)
      .join("\n");
    setText(definition, text.length > LONGEST_DEFINITION ? `${text.slice(0, LONGEST_DEFINITION)}…` : text);
    setText(command, curl(estimatorPath(name)));
  }

  return { element, update };
}
