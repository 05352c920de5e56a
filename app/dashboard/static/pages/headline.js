// The figures at the top of an estimator's page.

import { secondsSince } from "../api.js";
import { arrange, h, setText } from "../dom.js";
import { NOTHING, ago, capital, chance, count, duration, number, reading, spell } from "../format.js";
import { predictiveEntries, predictiveFor } from "../quantities.js";
import { isOdd } from "../traits.js";

function figure(selector) {
  const parts = [h("dt"), h("dd.large"), h("dd.detail")];
  const element = h(selector, parts);
  return (...texts) => {
    texts.forEach((text, index) => setText(parts[index], text));
    parts[1].title = texts[1];
    return element;
  };
}

export function headline() {
  const element = h("dl.card.flush.figures");
  const [estimate, next, last, rows] = ["div.belief", "div.next", "div.last", "div.n"].map(figure);

  function update({ summary, traits, entry }) {
    const spelt = entry && spell(entry);
    const lastFigure = last("Last reading", summary.last ? reading(summary.last.value) : NOTHING, lastDetail(summary));
    lastFigure.classList.toggle("odd", isOdd(summary));
    const coming = whatComesNext(summary, traits, entry);
    const figures = [
      entry && estimate(capital(entry.label), spelt.value, spelt.interval && `95%: ${spelt.interval}`),
      coming && next(...coming),
      lastFigure,
      rows("Observations, n", count(summary.n), fading(summary)),
    ];
    arrange(element, figures.filter(Boolean));
  }

  return { element, update };
}

function whatComesNext(summary, { seeksRoot, isBinary }, entry) {
  if (seeksRoot)
    return [
      "Level to try next",
      number(summary.estimates.next_x.value),
      `for a response of ${number(summary.params.target)}`,
    ];
  const predictive = predictiveFor(summary, entry) ?? predictiveEntries(summary)[0];
  if (!predictive || isBinary) return null;
  return [`Next reading ${predictive.part}`.trim(), spell(predictive).interval || NOTHING, "with 95% probability"];
}

function lastDetail(summary) {
  if (!summary.last) return "";
  const age = ago(secondsSince(summary.last.time));
  return isOdd(summary) ? `odd: tail ${chance(summary.last.tail)}, ${age}` : age;
}

function fading({ half_life: halfLife, window, total_weight: weight, n }) {
  if (window) return `last ${duration(window.seconds)}, weight ${number(weight, 10)}`;
  if (!halfLife) return weight === n ? "" : `total weight ${number(weight)}`;
  const length = halfLife.seconds ? duration(halfLife.seconds) : `${number(halfLife.observations)} rows`;
  return `half-life ${length}, weight ${number(weight, 10)}`;
}
