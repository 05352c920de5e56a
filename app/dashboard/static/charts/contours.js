// The next vector, as contours over two of its entries.

import { clamp, spell } from "../format.js";
import { isBounded, predictiveEntries } from "../quantities.js";
import { ROUGH, dots, lastColourOf, span, waiting } from "./marks.js";
import { choosePair, grid, planeLayout, shading } from "./plane.js";

const SIZE = 32;
const MASSES = [0.95, 0.8, 0.5, 0.2];
const DRAWN_NUMBERS = 45_000;

export const contours = {
  title: "Next reading",

  async draw({ summary, traits, ask, predict }) {
    const entries = predictiveEntries(summary);
    const isRough = !entries.every(isBounded);
    if (entries.length < 2 || (isRough && entries.some(({ sd }) => sd == null))) return waiting(summary, "predictive");
    const names = summary.features ?? entries.map(({ part }) => `value${part}`);
    const { across, up, choices, subject } = choosePair(names);
    const pair = [across, up];
    const reach = ({ value, sd, lower, upper }) => span([lower ?? value - 2 * sd, upper ?? value + 2 * sd], 0.3);
    const ranges = pair.map((index) => reach(entries[index]));
    const plane = grid(
      entries.map(() => 0),
      pair,
      ranges,
      SIZE,
    );
    const isExact = traits.length === 2;
    const heights = isExact
      ? (await predict(plane.points.map((value) => ({ value })))).map(({ density }) => density ?? 0)
      : countDraws((await ask("sample", drawsOf(traits.length))).samples, pair, ranges);
    if (!heights.some(Boolean))
      return { choices, message: "The data has no spread in some direction, so there is no density." };
    const last = summary.last?.value;
    const lastColour = lastColourOf(summary);
    // A density that does not integrate to 1 has no tail either, and its rings hold no stated share.
    const rings =
      summary.last?.tail === null ? "Density" : `Rings hold about 20, 50, 80 and 95%${isExact ? "" : " of draws"}`;
    return {
      isTall: true,
      subject,
      choices,
      description: isRough
        ? ROUGH
        : pair.map((index) => `${names[index]} lies from ${spell(entries[index]).interval}.`).join(" "),
      legend: [["band", "reading", isRough ? ROUGH : rings], last && ["dot", lastColour, "Last reading"]],
      traces: [
        shading(plane, plane.rows(byRing(heights)), "reading", [...MASSES.keys()], 0.2),
        last && dots([last[across]], [last[up]], lastColour),
      ],
      layout: planeLayout(names, pair, ranges),
    };
  },
};

const drawsOf = (length) => ({ of: "predictive", seed: 1, count: Math.max(Math.ceil(DRAWN_NUMBERS / length), 1000) });

/** With more entries, the pair's density is had by smoothing draws over the grid. */
function countDraws(draws, pair, ranges) {
  const heights = new Array(SIZE * SIZE).fill(0);
  const near = (place) =>
    [-3, -2, -1, 0, 1, 2, 3].map((step) => Math.round(place) + step).filter((at) => at >= 0 && at < SIZE);
  for (const draw of draws) {
    const [a, b] = ranges.map(([low, high], axis) => ((draw[pair[axis]] - low) / (high - low)) * (SIZE - 1));
    for (const row of near(b)) {
      for (const column of near(a))
        heights[row * SIZE + column] += Math.exp(-((row - b) ** 2 + (column - a) ** 2) / 2.5);
    }
  }
  return heights;
}

/** Rescales heights such that the contour at 0 encloses the first of `MASSES`, that at 1 the second, and so on. */
function byRing(heights) {
  const falling = heights.toSorted((a, b) => b - a);
  const total = falling.reduce((a, b) => a + b);
  const levels = MASSES.map((mass) => {
    let enclosed = 0;
    return Math.log(falling.find((height) => (enclosed += height) >= mass * total));
  });
  return heights.map((height) => {
    const level = Math.log(height);
    const ring = clamp(
      levels.findLastIndex((each) => each <= level),
      0,
      levels.length - 2,
    );
    return clamp(ring + (level - levels[ring]) / (levels[ring + 1] - levels[ring] || 1e-9), -3, 6);
  });
}
