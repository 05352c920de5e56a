// A group's pools and its ranking, as tables.

import { span } from "../charts/marks.js";
import { figureCell, h, labelledTable } from "../dom.js";
import { capital, chance, count, counted, spell } from "../format.js";
import { estimatorLink } from "../links.js";
import { isBounded, isShare, mainEntry, predictiveEntries } from "../quantities.js";
import { tagsOf } from "../traits.js";

const MOST_POOLS = 200;
const NOBODY = "No estimator matches.";
const numeric = (...headings) => headings.map((heading) => [heading, ".number"]);
const remarks = (...texts) =>
  h(
    "ul.notes.inset",
    texts.filter(Boolean).map((text) => h("li", capital(text))),
  );

export function poolTable({ groups }) {
  if (!groups.length) return h("p.nothing", NOBODY);
  const rows = groups.slice(0, MOST_POOLS).map((group) => {
    const entry = mainEntry(group.summary) ?? predictiveEntries(group.summary)[0] ?? {};
    return [
      h("th", { scope: "row" }, tagsOf(group).join(", ") || (groups.length > 1 ? "Without the tag" : "All")),
      h("td.number", count(group.estimators)),
      h("td.number", count(group.summary.n)),
      h("td.number", entry.label),
      figureCell(spell(entry)),
    ];
  });
  return [
    labelledTable(".pools", ["Group", ...numeric("Estimators", "n", "Quantity", "Estimate, 95%")], rows),
    remarks(
      "A pool treats all its rows as coming from one source. It does not say how much the members differ.",
      groups.length > MOST_POOLS && `These are the first ${MOST_POOLS} of ${counted(groups.length, "group")}.`,
    ),
  ];
}

/** Each interval on one scale, with a mark at the typical value. */
function intervalBar({ lower, upper }, typical, [least, most]) {
  const at = (value) => (100 * (value - least)) / (most - least);
  return h(
    "div.gauge",
    h("span.track"),
    h("span.interval", { style: { left: `${at(lower)}%`, width: `${at(upper) - at(lower)}%` } }),
    h("span.zero", { style: { left: `${at(typical)}%` } }),
  );
}

export function rankTable({ of, items, typical, estimators, notes }) {
  if (!items.length) return h("p.nothing", NOBODY);
  const figures = (each) => spell({ ...each, isShare: isShare(of) });
  const range = span([typical, ...items.flatMap(({ lower, upper }) => [lower, upper])], 0.03);
  const rows = items.map((item, place) => [
    h("th", { scope: "row" }, h("span.muted.place", place + 1), h("a", { href: estimatorLink(item.name) }, item.name)),
    h("td.number", count(item.n)),
    h("td.number", figures({ ...item, value: item.raw }).value),
    figureCell(figures(item)),
    h("td.bar", isBounded(item) && intervalBar(item, typical, range)),
    h("td.number", chance(item.probability_above_typical)),
  ]);
  const headings = [
    "Name",
    ...numeric("n", "Its own rows", `${capital(of ?? "estimate")}, 95%`),
    "",
    ...numeric("Above typical"),
  ];
  return [
    labelledTable(".ranks", headings, rows),
    remarks(
      typical != null &&
        `The less data a member has, the further it is drawn toward the typical ${figures({ value: typical }).value}, which the bars mark.`,
      estimators > items.length && `These are the best ${items.length} of ${count(estimators)}.`,
      ...notes,
    ),
  ];
}
