// The pictures of a comparison: every arm's posterior on one axis, and each one's lift over the baseline.

import { distinguished, spell, spellChange } from "../format.js";
import { isBounded } from "../quantities.js";
import { SERIES_COLOURS, colour, series } from "../theme.js";
import { HIDDEN_AXIS, SHARE_AXIS, density, hover, line, rowsAxis, span } from "./marks.js";

/** Of many arms, those likeliest to be best. Each keeps the colour of its place in the table. */
function leading(arms, labelLength) {
  const labels = distinguished(
    arms.map(({ name }) => name),
    labelLength,
  );
  const tinted = arms.map((arm, index) => ({ ...arm, label: labels[index], tint: series(index) }));
  const best = tinted.toSorted((a, b) => b.probability_best - a.probability_best).slice(0, SERIES_COLOURS);
  return tinted.filter((arm) => best.includes(arm));
}

const spellLift = (lift) => spellChange({ ...lift, isShare: true });

export const posteriors = {
  title: "Posteriors",

  async draw({ comparison, isShare, curveOf }) {
    const arms = leading(comparison.arms, 36).filter(({ estimate }) => isBounded(estimate));
    const curves = await Promise.all(arms.map(({ name }) => curveOf(name)));
    const traces = arms.flatMap(({ label, estimate, tint }, index) => {
      const text = [label, spell({ ...estimate, isShare }).interval];
      const hovering = hover(curves[index], () => text);
      return curves[index].length > 1 ? density(curves[index], tint, estimate, hovering) : [];
    });
    if (!traces.length) return { message: "Waiting for observations." };
    return {
      subject: comparison.of,
      isTall: true,
      description: arms.map(({ name, estimate }) => `${name}: ${spell({ ...estimate, isShare }).interval}`).join(", "),
      legend: arms.map(({ label, tint }) => ["band", tint, label]),
      traces,
      layout: { xaxis: isShare ? SHARE_AXIS : {}, yaxis: { ...HIDDEN_AXIS, rangemode: "tozero" } },
    };
  },
};

export const lifts = {
  title: "Lift over the baseline",

  async draw({ comparison: { arms, baseline, of } }) {
    const others = leading(arms, 22).filter(({ name, lift }) => name !== baseline && isBounded(lift));
    if (!others.length)
      return {
        message: "There is no lift until the arms have estimates, and the baseline's is known to differ from 0.",
      };
    const interval = ({ label, lift, tint }, place) => [
      line([lift.lower, lift.upper], [place, place], tint, { width: 12, opacity: 0.32 }),
      line([lift.value], [place], tint, {
        marker: { size: 12, color: colour(tint) },
        ...hover([lift], () => [label, spellLift(lift).value, spellLift(lift).interval]),
      }),
    ];
    return {
      subject: `${of} ${baseline}`,
      description: others.map(({ name, lift }) => `${name}: ${spellLift(lift).interval}`).join(", "),
      legend: [
        ["dash", "muted", "Baseline"],
        ["band", "muted", "Median and 95% interval"],
      ],
      traces: [
        line([0, 0], [-0.5, others.length - 0.5], "muted", { width: 1.5, dash: "6px,4px" }),
        ...others.flatMap(interval),
      ],
      layout: {
        hovermode: "y",
        xaxis: {
          ...SHARE_AXIS,
          showgrid: true,
          range: span([0, ...others.flatMap(({ lift }) => [lift.lower, lift.upper])], 0.1),
        },
        yaxis: rowsAxis(others.map(({ label }) => label)),
      },
    };
  },
};
