// The next reading, where that is one number: a curve, or bars for a count.

import { chance, clamp, number, spell } from "../format.js";
import { isBounded, lastReading, predictiveEntries } from "../quantities.js";
import { colour } from "../theme.js";
import { outsideEdges } from "../wording.js";
import { HIDDEN_AXIS, ROUGH, density, dots, hover, lastColourOf, peak, span, waiting } from "./marks.js";
import { axisTitle } from "./plotly.js";

/** One trial has only two outcomes, which would repeat the estimate and show nothing of its spread. */
const TRIALS = 100;

export const predictive = {
  title: "Next reading",

  async draw({ summary, traits, ask, predict }) {
    const given = traits.extras.includes("trials") ? { trials: TRIALS } : {};
    const [own] = predictiveEntries(summary);
    const [curve, next] = await Promise.all([
      ask("curve", { of: own.id, points: summary.params.edges ? 1000 : 200, ...given }),
      given.trials ? predict(given) : own,
    ]);
    const outside = outsideEdges(summary);
    if (!curve.length)
      return outside ? { message: `Values lie outside the edges: ${outside}.` } : waiting(summary, "predictive");
    if (curve.length < 2) return { message: `The data has no spread, so the next reading is ${number(curve[0].x)}.` };

    const last = given.trials ? null : lastReading(summary, own);
    const lastColour = lastColourOf(summary);
    const [low, high] = span(curve.map(({ x }) => x));
    const isCount = curve.every(({ x }, index) => Number.isInteger(x) && (!index || x - curve[index - 1].x === 1));
    // A wild reading must not squeeze the curve into a sliver, so it is then shown at the edge.
    const place = last == null ? null : clamp(last, 2 * low - high, 2 * high - low);
    const range = span([low - isCount / 2, high + isCount / 2, place], 0.03);
    const hovering = hover(curve, ({ x, density }) =>
      isCount ? `${x}: ${chance(density)}` : number(x, (high - low) / 20),
    );
    return {
      title: given.trials ? `Successes in the next ${TRIALS} trials` : "Next reading",
      description: `With 95% probability it is ${spell(next).interval || "not bounded"}.`,
      legend: [
        ["band", "reading", isBounded(next) ? "Predictive, 95% shaded" : ROUGH],
        outside && ["none", "bad", `Not drawn: ${outside}`],
        last != null && [
          "dot",
          lastColour,
          place === last ? "Last reading" : `Last reading, off the scale at ${number(last)}`,
        ],
      ],
      traces: [
        ...(isCount ? [bars(curve, next, hovering)] : density(curve, "reading", next, hovering)),
        last != null && dots([place], [0], lastColour, { cliponaxis: false }),
      ],
      layout: {
        hovermode: "x",
        bargap: 0.15,
        xaxis: {
          range,
          ...(isCount && curve.length < 12 && { dtick: 1 }),
          ...(traits.extras.includes("exposure") && { title: axisTitle("events in one unit of exposure") }),
        },
        yaxis: { ...HIDDEN_AXIS, range: [-0.01 * peak(curve), 1.08 * peak(curve)] },
      },
    };
  },
};

const bars = (curve, { lower, upper }, hovering) => ({
  type: "bar",
  x: curve.map(({ x }) => x),
  y: curve.map(({ density }) => density),
  marker: { color: curve.map(({ x }) => colour("reading", lower <= x && x <= upper ? 0.6 : 0.2)), cornerradius: 2 },
  ...hovering,
});
