// An estimate over its life, with its own band in blue and that of the next reading in amber.

import { angleTicks, unwrapped } from "../angles.js";
import { capital, shorten, spell } from "../format.js";
import { hasCurve, isBounded, optionsOf, predictiveFor } from "../quantities.js";
import { SERIES_COLOURS, series } from "../theme.js";
import { SHARE_AXIS, band, hover, line, span } from "./marks.js";
import { readTrail } from "./trail.js";

export const history = {
  title: "History",
  wide: true,

  async draw({ summary, traits, entries, entry: chosen, ask, colourOf }) {
    const trail = await readTrail(ask);
    const offered = entries.filter(({ id }) => trail.of(id).length);
    // Large matrices and the far entries of long vectors have no history, so something that has one is shown.
    const entry = !chosen || offered.includes(chosen) ? chosen : offered[0];
    // A series' readings have a chart of their own, and these few points would alias its seasons.
    const next = traits.isSeries ? undefined : predictiveFor(summary, entry);
    const period = next ? traits.period : null;
    const pointsOf = ({ id }) => trail.of(id).map((row) => ({ ...row, ...unwrapped(row, entry?.value, period) }));
    const shown = (entry ? companions(entry, entries) : []).map((each, index, all) => ({
      ...each,
      points: pointsOf(each),
      tint: all.length === 1 ? "belief" : traits.isLabel ? colourOf(each.part) : series(index),
    }));
    const readings = next ? pointsOf(next) : [];
    const everything = [...shown.map(({ points }) => points), readings];
    if (!everything.flat().some((point) => point.value != null || isBounded(point))) {
      return { message: "Waiting for observations." };
    }

    const readingAt = new Map(readings.map((point) => [point.n, spell(point).interval]));
    const describe =
      ({ label, part, isShare }) =>
      (point) => {
        const { value, interval } = spell({ ...point, isShare });
        const figures = `${shorten(shown.length > 1 ? part : label, 40)}: ${value}${interval && ` (${interval})`}`;
        return [trail.heading(point), figures, readingAt.get(point.n) && `next reading: ${readingAt.get(point.n)}`];
      };
    const lines = (entry ? shown : [{ label: "mean", points: readings, tint: "reading" }]).map((each) =>
      line(
        each.points.map(trail.place),
        each.points.map(({ value }) => value),
        each.tint,
        hover(each.points, describe(each)),
      ),
    );
    const range = settledRange(everything, entry?.isShare);
    const subject =
      shown.length > 1 ? entry.name.replaceAll("_", " ") : (entry?.label ?? `next reading ${next.part}`.trim());
    // Mostly the posterior's panel has this menu.
    const options = entry && (traits.isSeries || !entries.some(hasCurve)) ? optionsOf(offered) : [];
    return {
      title: `History: ${subject}`,
      subject: `${subject} ${trail.along}`,
      choices: [{ key: "of", label: "Quantity", options, chosen: entry?.id }, trail.menu],
      description: `${capital(subject)} over ${summary.n} observations.`,
      legend: [
        ...shown.map(({ tint, part, label, points }) =>
          shown.length > 1 || !points.some(isBounded)
            ? ["line", tint, shown.length > 1 ? part : capital(label)]
            : ["band", tint, `Where the ${label} lies, 95%`],
        ),
        readings.length > 0 && ["edged", "reading", "Where the next reading falls, 95%"],
      ],
      traces: [
        ...band(readings.map(trail.place), readings, "reading", 0.1),
        ...shown.flatMap(({ points, tint }) =>
          band(points.map(trail.place), points, tint, shown.length > 1 ? 0.16 : 0.26),
        ),
        ...lines,
      ],
      layout: {
        hovermode: lines.length > 1 ? "closest" : "x",
        hoverdistance: 60,
        xaxis: trail.axis,
        yaxis: { range, ...(entry?.isShare && SHARE_AXIS), ...(period && angleTicks(range, period)) },
      },
    };
  },
};

/** The entries that are best read together with this one: all shares, all quantiles, all components' means. */
function companions(entry, entries) {
  const isOneOfMany = entry.path.length > 0 && (entry.isShare || ["quantiles", "means"].includes(entry.name));
  const first = entries
    .filter(({ name, path }) => name === entry.name && path[1] === entry.path[1])
    .slice(0, SERIES_COLOURS);
  return isOneOfMany && first.includes(entry) ? first : [entry];
}

/** The first intervals are often many times wider than the rest, and may run off the chart rather than flatten it. */
function settledRange(trails, isShare) {
  const numbersOf = ({ value, lower, upper }) => [value, lower, upper];
  const settled = trails.flatMap((points) => points.slice(Math.floor(points.length / 8)).flatMap(numbersOf));
  const [least, most] = span(settled, 0.35);
  const [low, high] = span(trails.flat().flatMap(numbersOf), 0.06);
  return [Math.max(low, least, isShare ? -0.002 : -Infinity), Math.min(high, most, isShare ? 1.002 : Infinity)];
}
