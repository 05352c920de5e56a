// The traces and ranges that pictures are made of.

import { capital, distinguished, duration } from "../format.js";
import { isBounded, whyUndefined } from "../quantities.js";
import { colour } from "../theme.js";
import { isOdd } from "../traits.js";
import { literal } from "./plotly.js";

/** Of a prediction that has a shape, but no interval yet. */
export const ROUGH = "Rough: too few rows for an interval";
export const HIDDEN_AXIS = { visible: false, fixedrange: true };
export const SHARE_AXIS = { tickformat: "~%", hoverformat: ".4~%" };
export const PROBABILITY_AXIS = { ...SHARE_AXIS, range: [-0.03, 1.03] };

/** A row for each text, from the top. By position, since Plotly would take 404 or 2027-01 for a number or a date. */
export const rowsAxis = (texts) => ({
  range: [texts.length - 0.5, -0.5],
  fixedrange: true,
  showgrid: false,
  tickvals: [...texts.keys()],
  ticktext: distinguished(texts, 24).map(literal),
  tickfont: { size: 12, color: colour("ink") },
});

export const lastColourOf = (summary) => (isOdd(summary) ? "bad" : "ink");

/** Each point's hover text, as lines that are shown literally. */
export const hover = (points, lines) => ({
  hoverinfo: "text",
  hovertext: points.map((point, index) => [lines(point, index)].flat().filter(Boolean).map(literal).join("<br>")),
});

export const line = (x, y, name, { width = 2, dash, opacity = 1, ...more } = {}) => ({
  type: "scatter",
  mode: x.length > 1 ? "lines" : "markers",
  x,
  y,
  line: { color: colour(name, opacity), width, dash, simplify: false },
  marker: { color: colour(name, opacity) },
  hoverinfo: "skip",
  ...more,
});

export const dots = (x, y, name, more = {}) => ({
  type: "scatter",
  mode: "markers",
  x,
  y,
  marker: { size: 9, color: colour(name), line: { width: 1.5, color: colour("card") } },
  hoverinfo: "skip",
  ...more,
});

/** Between the `lower` and `upper` of the points that have both. A band for readings also has dotted edges. */
export function band(x, points, name, opacity) {
  const kept = [...points.keys()].filter((index) => isBounded(points[index]));
  const edge = (field) => {
    const style = { width: name === "reading" ? 1.25 : 0, dash: "2px,3px", mode: "lines" };
    return line(
      kept.map((index) => x[index]),
      kept.map((index) => points[index][field]),
      name,
      style,
    );
  };
  return kept.length ? [edge("lower"), { ...edge("upper"), fill: "tonexty", fillcolor: colour(name, opacity) }] : [];
}

export const curveLine = (curve, name, style) =>
  line(
    curve.map(({ x }) => x),
    curve.map(({ density }) => density),
    name,
    style,
  );

/** A curve, lightly filled, and more strongly from `lower` to `upper`. */
export function density(curve, name, { lower, upper }, more = {}) {
  const fill = (opacity) => ({ fill: "tozeroy", fillcolor: colour(name, opacity) });
  const ends = [lower, upper].map((x) => ({ x, density: heightAt(curve, x) }));
  const inside = [ends[0], ...curve.filter(({ x }) => lower < x && x < upper), ends[1]];
  return [
    isBounded({ lower, upper }) && curveLine(inside, name, { width: 0, ...fill(0.2) }),
    curveLine(curve, name, { ...fill(0.06), ...more }),
  ];
}

function heightAt(curve, place) {
  const after = curve.findIndex(({ x }) => x >= place);
  if (after <= 0) return curve[0].x === place ? curve[0].density : 0;
  const [a, b] = [curve[after - 1], curve[after]];
  return a.density + ((b.density - a.density) * (place - a.x)) / (b.x - a.x);
}

export const peak = (curve) => Math.max(0, ...curve.map(({ density }) => density ?? 0));

/** From the least to the greatest of the numbers, with a share of that added at each end. */
export function span(numbers, padding = 0) {
  const known = numbers.filter(Number.isFinite);
  if (!known.length) return [0, 1];
  const [low, high] = [known.reduce((a, b) => Math.min(a, b)), known.reduce((a, b) => Math.max(a, b))];
  const margin = (high - low) * padding || (high > low ? 0 : Math.abs(low) / 10 || 1);
  return [low - margin, high + margin];
}

export const evenly = ([low, high], count) =>
  Array.from({ length: count }, (_, index) => low + ((high - low) * index) / (count - 1));

/** The figure of a quantity that has nothing to show yet. */
export function waiting(summary, name) {
  if (summary.window && summary.n && !summary.total_weight)
    return { message: `No row lies in its window, the last ${duration(summary.window.seconds)}.` };
  const reason = whyUndefined(summary, name);
  return { message: summary.n && reason ? `${capital(reason)}.` : "Waiting for observations." };
}
