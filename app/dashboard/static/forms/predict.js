// Asking about the next observation.

import { estimatorPath, request } from "../api.js";
import { card, h } from "../dom.js";
import { capital, chance, number, percent, reading, spell } from "../format.js";
import { ODD_TAIL } from "../traits.js";
import { form } from "./form.js";
import { rowFields } from "./row.js";

const MOST_LINES = 8;

function expectations({ probabilities, unseen, mean, lower, upper }, { isBinary, entryNames }, { trials = 1 }) {
  // One trial's interval is all or nothing, and only its chance says anything.
  if (isBinary && trials === 1 && mean != null)
    return [["The chance of a 1 is ", h("strong", percent(mean, Math.min(mean, 1 - mean, 0.05))), "."]];
  if (probabilities) {
    const likeliest = Object.entries(probabilities)
      .sort((a, b) => b[1] - a[1])
      .slice(0, MOST_LINES);
    return [...likeliest, ...(unseen ? [["a new label", unseen]] : [])].map(([label, share]) => [
      `${label}: `,
      h("strong", chance(share)),
    ]);
  }
  const entries = [lower ?? mean].flat().map((_, index) => {
    const at = (whole) => (Array.isArray(whole) ? whole[index] : whole);
    return { value: at(mean), lower: at(lower), upper: at(upper) };
  });
  return entries.slice(0, MOST_LINES).map((entry, index) => {
    const { value, interval } = spell(entry);
    const name = entryNames?.[index] ?? `Entry ${index}`;
    const start = entries.length > 1 ? `${name}: expect ` : "Expect ";
    const isPoint = interval && entry.lower === entry.upper;
    if (isPoint && entries.length > 1) return `${name}: ${value}.`;
    if (isPoint) return [start, h("strong", value), ` on average; at least 95% are exactly ${interval}.`];
    if (entry.value == null) return interval && [start, h("strong", interval), " with 95% probability."];
    return [start, h("strong", value), interval && `; 95% fall from ${interval}`, "."];
  });
}

function judgement({ tail, density, responsibilities }) {
  const verdict = tail < ODD_TAIL ? "odd" : "not unusual";
  return [
    tail != null && ["That value is ", h("strong", verdict), `: ${chance(tail)} of readings are at least as extreme.`],
    tail == null && density != null && `The density there is ${number(density)}.`,
    responsibilities && `By component: ${reading(responsibilities.map(chance))}.`,
  ];
}

export function predictForm(name) {
  const fields = rowFields({ isQuestion: true });
  let traits;
  const element = form(fields.element, h("button", "Predict"), async () => {
    const json = fields.read();
    const answer = await request(estimatorPath(name, "predict"), { method: "POST", json });
    const notes = answer.notes.map((note) => `${capital(note)}.`);
    return [...expectations(answer, traits, json), ...judgement(answer), ...notes]
      .filter(Boolean)
      .map((line) => h("p", line));
  });
  return {
    element: card("Ask for a prediction", element),
    update: (summary, latest) => fields.update(summary, (traits = latest)),
  };
}
