// The list's column headings, which sort it. A second click reverses the order.

import { h } from "../dom.js";
import { param } from "../links.js";

/** Each heading's text, its cell's classes, and the order that a first click gives. */
const HEADINGS = [
  [h("span.unseen", "Compare"), ""],
  ["Name", "", "name"],
  ["Estimate and 95% interval", "", "-value"],
  [h("span.unseen", "At a glance"), ""],
  ["Last reading", ".number", "-last_value"],
  ["n", ".number", "-n"],
  ["Last row", ".number", "-age_seconds"],
];

const current = () => param("sort") || "name";
const reversed = (sort) => (sort.startsWith("-") ? sort.slice(1) : `-${sort}`);

export function listHead(onChange) {
  const cells = HEADINGS.map(([text, classes, first]) => {
    const onclick = () => {
      const sort = current() === first ? reversed(first) : first;
      onChange({ sort: sort === "name" ? null : sort });
    };
    return h(`th${classes}`, { scope: "col" }, first ? h("button.sorter", { type: "button", onclick }, text) : text);
  });

  function reflect() {
    const direction = current().startsWith("-") ? "descending" : "ascending";
    HEADINGS.forEach(([, , first], index) => {
      cells[index].ariaSort = first && [first, reversed(first)].includes(current()) ? direction : null;
    });
  }

  return { element: h("thead", h("tr", cells)), reflect };
}
