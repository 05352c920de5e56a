// The figures at the top of an estimator's page.

import { secondsSince } from "../api.js";
import { arrange, h, setText } from "../dom.js";
import {
  NOTHING,
  ago,
  capital,
  chance,
  count,
  duration,
  lastRow,
  number,
  shorten,
  spell,
  spellChange,
} from "../format.js";
import { predictiveEntries, predictiveFor } from "../quantities.js";
import { isOdd } from "../traits.js";
import { labelBesideReadings, outsideEdges } from "../wording.js";

function figure(selector) {
  const parts = [h("dt"), h("dd.large"), h("dd.detail")];
  const element = h(selector, parts);
  return (...texts) => {
    texts.forEach((text, index) => setText(parts[index], text));
    return element;
  };
}

export function headline() {
  const element = h("dl.card.flush.figures");
  const classes = ["belief", "trend", "next", "last", "outside", "n"];
  const [estimate, trend, next, last, outside, rows] = classes.map((each) => figure(`div.${each}`));

  function update({ summary, traits, entry }) {
    const lastFigure = last(
      "Last reading",
      summary.last ? shorten(lastRow(summary), 80) : NOTHING,
      lastDetail(summary),
    );
    lastFigure.classList.toggle("odd", isOdd(summary));
    const coming = whatComesNext(summary, traits, entry);
    const figures = [
      entry && estimate(capital(labelBesideReadings(summary, entry)), ...withInterval(spell(entry))),
      traits.isSeries && trend(...trendOf(summary)),
      coming && next(...coming),
      lastFigure,
      outsideEdges(summary) && outside("Outside the edges", outsideEdges(summary), "counted, but in no bin"),
      rows("Observations, n", count(summary.n), fading(summary)),
    ];
    arrange(element, figures.filter(Boolean));
  }

  return { element, update };
}

const withInterval = ({ value, interval }) => [value, interval && `95%: ${interval}`];

/** Over a time that holds a good many readings, since a change per second is mostly too small to read. */
function trendOf({ interval, estimates: { trend } }) {
  const [unit, seconds] = interval >= 120 ? ["day", 86400] : interval >= 5 ? ["hour", 3600] : ["minute", 60];
  const [value, lower, upper] = [trend.value, trend.lower, trend.upper].map((each) => each && each * seconds);
  return [`Trend per ${unit}`, ...withInterval(spellChange({ value, lower, upper }))];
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
  const { value, interval } = spell(predictive);
  const isMostly = interval && predictive.lower === predictive.upper && predictive.value !== predictive.lower;
  const detail = isMostly ? `at least 95% of the time; ${value} on average` : "with 95% probability";
  return [`Next reading ${predictive.part}`.trim(), interval || NOTHING, interval ? detail : "no interval yet"];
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
