// The foot of an estimator's page: every estimate as a table, and its definition.

import { estimatorPath } from "../api.js";
import { curl } from "../curl.js";
import { card, fillIfChanged, h, setText, table } from "../dom.js";
import { NOTHING, number, percent, spell } from "../format.js";

const SETTINGS = ["kind", "prior", "params", "half_life", "window", "valid", "cumulative", "posterior"];
const LONGEST_DEFINITION = 4000;

/** A line for each part of a model that is given, and for each of the keys in `more`. */
export function definitionLines(definition, more = []) {
  const isGiven = (part) => part && (typeof part !== "object" || Object.keys(part).length > 0);
  return [...SETTINGS, ...more]
    .filter((key) => isGiven(definition[key]))
    .map((key) => `${key}: ${JSON.stringify(definition[key], null, 1).replace(/\n\s*/g, " ")}`);
}

export function details(name) {
  const body = h("tbody");
  const notes = h("ul.notes");
  const definition = h("pre.definition", { tabindex: 0 });
  const command = h("pre");
  const headings = ["Quantity", ["Value", ".number"], ["sd", ".number.sd"], ["95% interval", ".number"]];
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
          cells.map((cell, column) => h(column === 1 ? "td.number.sd" : "td.number", cell)),
        ),
      ),
    );
    element.firstChild.hidden = !rows.length;
    fillIfChanged(notes, summary.notes, () => summary.notes.map((note) => h("li", note)));
    const text = definitionLines(summary).join("\n");
    setText(definition, text.length > LONGEST_DEFINITION ? `${text.slice(0, LONGEST_DEFINITION)}…` : text);
    setText(command, curl(estimatorPath(name)));
  }

  return { element, update };
}
