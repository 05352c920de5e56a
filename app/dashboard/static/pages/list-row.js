// One estimator in the list. Its link, box and tags stay the same elements while its numbers change.

import { secondsSince } from "../api.js";
import { fill, fillIfChanged, h, setText } from "../dom.js";
import { ago, chance, count, lastRow, shorten, spell } from "../format.js";
import { estimatorLink } from "../links.js";
import { mainEntry, predictiveEntries } from "../quantities.js";
import { EXTREME_TAIL, isOdd, openIncident, tagsOf } from "../traits.js";
import { labelBesideReadings } from "../wording.js";
import { gauge } from "./gauge.js";

const MOST_TAGS = 4;

export function listRow(name, { picked, onPick, onTag, isFiring }) {
  const onchange = ({ target }) => onPick(name, target.checked);
  const box = h("input", { type: "checkbox", "aria-label": `Compare ${name}`, checked: picked.has(name), onchange });
  const about = h("div.about");
  const estimate = h("td.estimate");
  const glance = h("td.glance");
  const last = h("td.number.reading");
  const n = h("td.number.count");
  const state = h("div");
  const title = h("th", { scope: "row" }, h("a.name", { href: estimatorLink(name) }, name), about);
  const element = h("tr", h("td", box), title, estimate, glance, last, n, h("td.number.state", state));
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
      h("div.muted.small", entry ? labelBesideReadings(summary, entry) : "next reading"),
    ]);
    fill(glance, gauge(summary, entry));
    setText(last, summary.last ? shorten(lastRow(summary), 32) : "");
    setText(n, count(summary.n));
  }

  function showAge(silentSeconds) {
    const age = secondsSince(summary.counted_at);
    const [tail, isSilent, when] = [isOdd(summary) && chance(summary.last.tail), age >= silentSeconds, ago(age)];
    const [alert, incident] = [isFiring(name), openIncident(summary)?.reason];
    element.classList.toggle("troubled", Boolean(alert || incident || (tail && summary.last.tail < EXTREME_TAIL)));
    last.classList.toggle("error", Boolean(tail));
    fillIfChanged(state, [alert, incident, tail, isSilent, when], () => [
      alert && h("span.chip.odd", "alert"),
      incident && h("span.chip.odd", { title: incident }, "incident"),
      tail && !incident && h("span.chip.odd", { title: `${tail} of readings are as extreme as the last` }, "odd"),
      isSilent && h("span.chip", "silent"),
      h("span.muted.small", when),
    ]);
  }

  return { element, update, showAge };
}
