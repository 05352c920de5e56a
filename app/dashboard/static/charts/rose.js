// The next angle, as a rose whose petals' areas are probabilities.

import { unwrapped } from "../angles.js";
import { chance, number, spell } from "../format.js";
import { isBounded } from "../quantities.js";
import { colour } from "../theme.js";
import { ROUGH, evenly, hover, lastColourOf, waiting } from "./marks.js";

const PETALS = 36;

export const rose = {
  title: "Next angle",

  async draw({ summary, traits: { period }, predict }) {
    const next = summary.predictive;
    if (next.sd == null && !isBounded(next)) return waiting(summary, "predictive");
    const edges = evenly([0, period], PETALS + 1);
    const below = [0, ...(await predict(edges.slice(1, -1).map((value) => ({ value })))).map(({ cdf }) => cdf), 1];
    const petals = edges
      .slice(1)
      .map((to, index) => ({ from: edges[index], to, mass: Math.max(below[index + 1] - below[index], 0) }));
    const degrees = (angle) => (360 * angle) / period;
    const rim = 1.12 * Math.sqrt(Math.max(...petals.map(({ mass }) => mass)));
    const direction = summary.estimates.direction;
    const { lower, upper } = unwrapped(direction, direction.value, period);
    const arc = lower == null ? [] : evenly([lower, upper], 40).map(degrees);
    const lastColour = lastColourOf(summary);
    const polar = (r, theta, more) => ({ type: "scatterpolar", mode: "lines", r, theta, hoverinfo: "skip", ...more });
    const ticks = evenly([0, period], 9).slice(0, -1);
    const grid = { gridcolor: colour("line"), linecolor: colour("edge") };
    return {
      isTall: true,
      description: isBounded(next) ? `With 95% probability it lies from ${spell(next).interval}.` : ROUGH,
      legend: [
        ["band", "reading", "Predictive, by area"],
        !isBounded(next) && ["none", "muted", ROUGH],
        direction.value != null && ["line", "belief", "Direction, with 95%"],
        summary.last && ["dot", lastColour, "Last reading"],
      ],
      traces: [
        {
          type: "barpolar",
          r: petals.map(({ mass }) => Math.sqrt(mass)),
          theta: petals.map(({ from, to }) => degrees((from + to) / 2)),
          marker: { color: colour("reading", 0.5), line: { color: colour("card"), width: 1 } },
          ...hover(petals, ({ from, to, mass }) => `${number(from)} to ${number(to)}: ${chance(mass)}`),
        },
        arc.length &&
          polar([0, ...arc.map(() => rim), 0], [0, ...arc, 0], {
            fill: "toself",
            fillcolor: colour("belief", 0.25),
            line: { width: 0 },
          }),
        direction.value != null &&
          polar([0, rim], [0, degrees(direction.value)], { line: { color: colour("belief"), width: 2 } }),
        summary.last &&
          polar([rim], [degrees(summary.last.value)], {
            mode: "markers",
            marker: { size: 8, color: colour(lastColour) },
          }),
      ],
      layout: {
        dragmode: false,
        margin: { l: 36, r: 36, t: 26, b: 26 },
        polar: {
          bgcolor: "rgba(0,0,0,0)",
          bargap: 0,
          radialaxis: { visible: false, range: [0, rim] },
          angularaxis: {
            ...grid,
            direction: "clockwise",
            rotation: 90,
            tickvals: ticks.map(degrees),
            ticktext: ticks.map((tick) => number(tick)),
          },
        },
      },
    };
  },
};
