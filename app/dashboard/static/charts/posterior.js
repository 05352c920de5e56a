// The posterior of one quantity, against its prior and against what it was when the page was opened.

import { angleTicks, turnNear, unwrapped } from "../angles.js";
import { capital, clamp, count, spell } from "../format.js";
import { param } from "../links.js";
import { hasCurve, optionsOf } from "../quantities.js";
import { HIDDEN_AXIS, SHARE_AXIS, curveLine, density, hover, line, peak, span, waiting } from "./marks.js";

const VIEWS = [
  ["near", "Close up"],
  ["whole", "Whole prior"],
];

export const posterior = {
  title: "Posterior",

  async draw({ summary, traits, entries, entry: chosen, ask, memory }) {
    const offered = entries.filter(hasCurve);
    const entry = hasCurve(chosen) || !offered.length ? chosen : offered[0];
    const quantity = { key: "of", label: "Quantity", options: optionsOf(offered), chosen: entry.id };
    const noun = traits.isBayesian ? "Posterior" : "Uncertainty";
    const title = offered.length > 1 ? noun : `${noun} of the ${entry.label}`;
    if (!hasCurve(entry)) return { title, ...waiting(summary, entry.name) };

    const period = entry.name === "direction" ? traits.period : null;
    const around = (curve) =>
      curve.map(({ x, density }) => ({ x: turnNear(x, entry.value, period), density })).sort((a, b) => a.x - b.x);
    const [curve, prior] = await Promise.all([ask("curve", { of: entry.id }), priorOf(summary, entry, ask, memory)]);
    const { value, interval } = spell(entry);
    if (curve.length < 2)
      return { title, choices: [quantity], message: `The data has no spread, so all belief is at ${value}.` };

    const now = around(curve);
    const first = await firstSeen(summary, entry, curve, ask, memory);
    const hasPrior = prior.length > 1;
    const view = hasPrior && param("view") === "whole" ? "whole" : "near";
    const visible = period ? now.filter(({ density }) => density > peak(now) / 1000) : now;
    const range = span(
      [...visible, ...(view === "whole" ? prior : [])].map(({ x }) => x),
      view === "whole" ? 0 : 0.12,
    );
    if (entry.isShare) range.splice(0, 2, Math.max(range[0], 0), Math.min(range[1], 1));
    // A prior with a pole, or a far sharper one, may run off the top.
    const behind = [...(first ? around(first.curve) : []), ...prior].filter(({ x }) => range[0] <= x && x <= range[1]);
    const height = clamp(peak(behind), peak(now), 2 * peak(now));
    const spread = (range[1] - range[0]) / 20;
    const bounds = unwrapped(entry, entry.value, period);
    const hovering = hover(now, ({ x }) => spell({ ...entry, value: x, lower: 0, upper: spread }).value);
    return {
      title,
      subject: `${entry.id} ${view}`,
      description: `${capital(entry.label)} is ${value}, with a 95% interval of ${interval}.`,
      choices: [quantity, { key: "view", label: "Range", options: hasPrior ? VIEWS : [], chosen: view }],
      legend: [
        ["band", "belief", "Now, 95% shaded"],
        first && ["dots", "belief", `At n = ${count(first.n)}`],
        hasPrior
          ? ["dash", "muted", "Prior"]
          : traits.isBayesian && ["none", "muted", "The prior is too vague to draw"],
      ],
      traces: [
        first && curveLine(around(first.curve), "belief", { width: 1.5, dash: "2px,3px", opacity: 0.6 }),
        ...density(now, "belief", bounds, hovering),
        hasPrior && curveLine(prior, "muted", { width: 1.5, dash: "6px,4px" }),
        entry.value != null && line([entry.value, entry.value], [0, 0.06 * peak(now)], "belief"),
      ],
      layout: {
        hovermode: "x",
        xaxis: { range, ...(entry.isShare && SHARE_AXIS), ...(period && angleTicks(range, period)) },
        yaxis: { ...HIDDEN_AXIS, range: [-0.01 * height, 1.08 * height] },
      },
    };
  },
};

/**
 * The curve as it stood when the page was opened, once rows have been added to it. An estimator that is reset or made
 * again starts another history, and only that tells it from the old one.
 */
async function firstSeen({ n, history }, entry, curve, ask, memory) {
  if (!history) return null;
  const key = `first ${entry.id}`;
  const origin = JSON.stringify((await ask("history"))[0]);
  const kept = memory.get(key);
  if (!(kept?.n <= n && (kept.origin === origin || !kept.n))) memory.set(key, { n, origin, curve });
  return memory.get(key).n < n && memory.get(key);
}

/** Empty where the prior is improper, as the default ones mostly are. */
async function priorOf(summary, entry, ask, memory) {
  const key = `prior ${entry.id}`;
  if (!Object.keys(summary.prior).length) return [];
  if (!memory.has(key)) {
    // The prior of an open set of labels knows none of them.
    const [label] = entry.path;
    const known =
      typeof label === "string" ? await ask("curve", { of: entry.name, prior: true, points: 10_000 }) : null;
    const isKnown = !known || known.some(({ x }) => x === label);
    memory.set(key, isKnown ? await ask("curve", { of: entry.id, prior: true }) : []);
  }
  return memory.get(key);
}
