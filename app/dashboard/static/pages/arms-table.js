// The result of a comparison in words and figures: the decision first.

import { arrange, figureCell, fill, fillIfChanged, h, labelCells, swatch, table } from "../dom.js";
import { chance, count, number, percent, spell, spellChange } from "../format.js";
import { estimatorLink } from "../links.js";
import { series } from "../theme.js";

const HEADINGS = [
  "Arm",
  ["n", ".number"],
  ["Estimate", ".number"],
  "Probability of being best",
  ["Difference", ".number"],
  ["Lift", ".number"],
  ["Expected loss", ".number"],
];

const BROKEN_SPLIT =
  "The split is broken: chance would leave the arms this far from their planned shares less than once in 1,000 times. " +
  "Do not trust the figures below. If other shares were meant, or none, change “Planned split”.";

function verdictOf({ decision: { winner, reason }, split }) {
  // Without a winner, the reason's opening words tell "not yet" from "never".
  const [, opening = "No winner", rest = reason] = reason.match(/^(No winner[^:]*): (.*)$/s) ?? [];
  return [
    h(winner ? "p.verdict.won" : "p.verdict", winner ? `${winner} wins` : opening),
    h("p.reason", winner ? reason : rest.replace(/^the /, "The ")),
    split && !split.ok && h("p.warning", BROKEN_SPLIT),
  ];
}

export function armsTable() {
  const verdict = h("section.card.decision", { role: "status", hidden: true });
  const body = h("tbody");
  const notes = h("ul.notes");
  const rows = new Map();
  const grid = h("section.card.flush.scroller", { tabindex: 0 }, table(".arms.labelled", HEADINGS, body));

  function row(arm, index, { baseline }, isShare) {
    if (!rows.has(arm.name)) rows.set(arm.name, h("tr", h("th", { scope: "row" })));
    const element = rows.get(arm.name);
    const [title, ...old] = element.children;
    fillIfChanged(title, index, () => [
      swatch("dot", series(index)),
      h("a", { href: estimatorLink(arm.name) }, arm.name),
    ]);
    const bar = h("div", {
      style: { width: `${100 * (arm.probability_best ?? 0)}%`, color: `var(--${series(index)})` },
    });
    const loss = arm.expected_loss;
    const width = arm.estimate.upper - arm.estimate.lower;
    for (const cell of old) cell.remove();
    element.append(
      h("td.number", count(arm.n)),
      figureCell(spell({ ...arm.estimate, isShare })),
      h("td.bar", h("div.chance", h("span", chance(arm.probability_best)), h("div", bar))),
      ...[spellChange({ ...arm.difference, isShare }), spellChange({ ...arm.lift, isShare: true })].map((change) =>
        arm.name === baseline ? h("td.number.muted", "baseline") : figureCell(change),
      ),
      h("td.number", isShare ? percent(loss, width / 20) : number(loss, width / 20)),
    );
    return labelCells(element, HEADINGS);
  }

  function update(comparison, isShare) {
    const { arms, decision, split } = comparison;
    fillIfChanged(verdict, [decision, split?.ok], () => verdictOf(comparison));
    arrange(
      body,
      arms.map((arm, index) => row(arm, index, comparison, isShare)),
    );
    const caveat = "Only the decision allows for looking again and again; the figures are the posterior as it stands.";
    fill(
      notes,
      [...comparison.notes, caveat].map((note) => h("li", note)),
    );
  }

  return { verdict, elements: [grid, notes], update };
}
