// One estimator in the list. Its link, box and tags stay the same elements while its numbers change.

import { secondsSince } from "../api.js";
import { fill, fillIfChanged, h, setText } from "../dom.js";
import { ago, chance, count, spell } from "../format.js";
import { estimatorLink } from "../links.js";
import { mainEntry, predictiveEntries } from "../quantities.js";
import { isOdd, tagsOf } from "../traits.js";
import { gauge } from "./gauge.js";

const MOST_TAGS = 4;

export function listRow(name, { picked, onPick, onTag }) {
  const onchange = ({ target }) => onPick(name, target.checked);
  const box = h("input", { type: "checkbox", "aria-label": `Compare ${name}`, checked: picked.has(name), onchange });
  const about = h("div.about");
  const estimate = h("td.estimate");
  const glance = h("td.glance");
  const n = h("td.number.count");
  const state = h("td.number");
  const title = h("th", { scope: "row" }, h("a.name", { href: estimatorLink(name) }, name), about);
  let summary;

  function update(latest) {
    summary = latest;
    const tags = tagsOf(summary).slice(0, MOST_TAGS);
    const chip = (tag) => h("button.chip", { type: "button", title: `Only ${tag}`, onclick: () => onTag(tag) }, tag);
    fillIfChanged(about, [summary.kind, tags], () => [summary.kind, tags.map(chip)]);
    const entry = mainEntry(summary);
    const shown = entry ?? predictiveEntries(summary)[0] ?? {};
    const { value, interval } = spell(shown);
    fillIfChanged(estimate, [value, interval, shown.label], () => [
      h("div", h("strong", value), h("span.muted.small", interval)),
      h("div.muted.small", entry ? entry.label : "next reading"),
    ]);
    fill(glance, gauge(summary, entry));
    setText(n, count(summary.n));
  }

  function showAge(silentSeconds) {
    const age = secondsSince(summary.counted_at);
    const [tail, isSilent, when] = [isOdd(summary) && chance(summary.last.tail), age >= silentSeconds, ago(age)];
    fillIfChanged(state, [tail, isSilent, when], () => [
      tail && h("span.chip.odd", { title: `${tail} of readings are as extreme as the last` }, "odd"),
      isSilent && h("span.chip", "silent"),
      h("span.muted.small", when),
    ]);
  }

  return { element: h("tr", h("td", box), title, estimate, glance, n, state), update, showAge };
}
