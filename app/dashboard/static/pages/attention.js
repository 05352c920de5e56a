// "What needs me?", for the whole fleet. Each sort of concern is sought at its own pace, since some read everything.

import { Refusal, secondsSince } from "../api.js";
import { onReturn } from "../connection.js";
import { fillIfChanged, h } from "../dom.js";
import { ago, count, duration } from "../format.js";
import { estimatorLink } from "../links.js";
import { every, paced } from "../pace.js";
import { CONCERNS, MOST_SHOWN } from "./concerns.js";
import { silentSeconds } from "./list-query.js";

const PACE = { pause: 2000, restRatio: 20, longestPause: 120_000 };

const item = ({ label, isGrave, name, href = estimatorLink(name), text, when }) =>
  h(
    "li",
    h(isGrave ? "span.chip.odd" : "span.chip", label),
    h("p.grow", name && [h("a.subject", { href }, name), " "], name ? text : h("a", { href }, text)),
    h("span.muted.small", when),
  );

export function attention(signal) {
  const list = h("ul.items");
  const element = h("section.card.flush.attention", h("h2", "Needs attention"), list);
  /** By concern: what was found, or why nothing could be. */
  const findings = new Map();

  /** An estimator is listed once, under its worst concern. */
  function lines() {
    const listed = new Set();
    return CONCERNS.flatMap((concern) => {
      const { label, isGrave } = concern;
      const { items = [], total = 0 } = findings.get(concern) ?? {};
      const others = items.filter(({ name }) => !listed.has(name));
      const shown = others.slice(0, MOST_SHOWN);
      const rest = total - items.length + others.length - shown.length;
      for (const { name } of shown) listed.add(name);
      return [
        ...shown.map((each) => ({ ...each, label, isGrave, when: each.since && ago(secondsSince(each.since)) })),
        ...(rest > 0 ? [{ label, isGrave, text: `and ${count(rest)} more`, href: concern.more() }] : []),
      ];
    });
  }

  /** All is said to be well only once every concern has been looked for. */
  function remark(isEmpty) {
    const failure = [...findings.values()].find(({ error }) => error);
    if (failure) return `This could not be checked just now: ${failure.error}`;
    if (findings.size < CONCERNS.length) return "Still looking…";
    const quiet = `Nothing: no alert is firing, no incident is open, and nothing has been silent for ${duration(silentSeconds())}.`;
    return isEmpty ? quiet : "";
  }

  function write() {
    const found = lines();
    element.ariaBusy = String(findings.size < CONCERNS.length);
    const said = remark(!found.length);
    fillIfChanged(list, [found, said], () => [found.map(item), said && h("li.muted", said)]);
  }

  async function seek(concern) {
    try {
      findings.set(concern, await concern.find(signal));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      findings.set(concern, { ...findings.get(concern), error: error.message });
    }
    write();
    return !findings.get(concern).error;
  }

  const seekers = CONCERNS.map((concern) => paced(() => seek(concern), { ...PACE, signal }));
  const refresh = (urgently) => seekers.forEach((soon) => soon(urgently));
  write();
  return {
    element,
    isFiring: (name) => findings.get(CONCERNS[0])?.items?.some((each) => each.name === name),
    onSilence: () => seekers.at(-1)(true),
    start() {
      refresh(false);
      every(1000, signal, () => refresh(false));
      onReturn(signal, () => refresh(true));
    },
  };
}
