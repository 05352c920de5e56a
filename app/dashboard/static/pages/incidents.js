// A time series' incidents, newest first, each with its reason.

import { fillIfChanged, h } from "../dom.js";
import { clockTime } from "../format.js";

const MOST_KEPT = 20;

/** The day is said once. */
function period(start, end) {
  const [from, to] = [start, end ?? start].map(clockTime);
  if (!end) return `since ${from}`;
  return from === to ? from : `${from} to ${to.startsWith(from.slice(0, 10)) ? to.slice(11) : to}`;
}

const item = ({ type, start, end, reason }) =>
  h(
    "li",
    h(end ? "span.chip" : "span.chip.odd", end ? type : `${type}, open`),
    h("p.grow", reason),
    h("span.muted.small", period(start, end)),
  );

export function incidentList() {
  const list = h("ul.items", { tabindex: 0 });
  const element = h("section.card.flush.incidents", h("h2", "Incidents"), list);

  function update({ summary: { incidents } }) {
    fillIfChanged(list, incidents, () => [
      incidents?.toReversed().map(item),
      !incidents?.length && h("li.muted", "None so far."),
      incidents?.length === MOST_KEPT && h("li.muted", `Only the newest ${MOST_KEPT} are kept.`),
    ]);
  }

  return { element, update };
}
