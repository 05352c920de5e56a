// A time series: its recent readings inside the band expected of them, its incidents, and the forecast.

import { clockTime, duration, localTime, number, spell } from "../format.js";
import { param } from "../links.js";
import { isBounded } from "../quantities.js";
import { colour } from "../theme.js";
import { band, dots, hover, line, span } from "./marks.js";

const HORIZONS = [3600, 86400, 7 * 86400];
/** Enough for each day of a week to keep its shape. */
const FORECAST_POINTS = 168;
const timesOf = (points) => points.map(({ time }) => localTime(time));
const valuesOf = (points) => points.map(({ value }) => value);

/** Those that reach into the readings shown, each with the reading that stands furthest from what was expected. */
function marked(incidents, readings) {
  return incidents.flatMap((incident) => {
    const [start, end] = [incident.start, incident.end ?? readings.at(-1).time].map(Date.parse);
    const during = readings.filter(({ time }) => start <= Date.parse(time) && Date.parse(time) <= end);
    const gap = ({ value }) => Math.abs(value - incident.expected);
    const [worst] = during.toSorted((a, b) => gap(b) - gap(a));
    return worst ? [{ ...incident, ...worst, from: during[0].time, to: during.at(-1).time }] : [];
  });
}

/** The first intervals and those after an incident can be far wider than the rest, and may run off the chart. */
function usual(readings) {
  const width = ({ lower, upper }) => upper - lower;
  const bounded = readings.filter(isBounded).sort((a, b) => width(a) - width(b));
  return bounded.filter((each) => width(each) <= 2 * width(bounded[bounded.length >> 1]));
}

const label = ({ from, type }) => ({
  ...{ x: localTime(from), xanchor: "center", y: 1, yref: "paper", yanchor: "bottom" },
  text: type,
  showarrow: false,
  font: { color: colour("bad"), size: 12 },
});

const shade = ({ from, to }) => ({
  type: "rect",
  yref: "paper",
  ...{ x0: localTime(from), x1: localTime(to), y0: 0, y1: 1 },
  layer: "below",
  fillcolor: colour("bad", 0.1),
  line: { width: 1, color: colour("bad", 0.25) },
});

export const series = {
  title: "Recent readings and forecast",
  wide: true,

  async draw({ summary, ask }) {
    const readings = await ask("recent");
    if (!readings.length) return { message: "Waiting for observations." };
    const seconds = (Date.parse(readings.at(-1).time) - Date.parse(readings[0].time)) / 1000;
    const chosen = HORIZONS.find((each) => String(each) === param("ahead"));
    const horizon = Math.max(chosen ?? seconds / 3, summary.interval ?? 0);
    const step = Math.max(horizon / FORECAST_POINTS, summary.interval ?? 0);
    const forecast = horizon ? await ask("forecast", { horizon, step }) : [];
    const incidents = marked(summary.incidents, readings);
    const bounds = [...usual(readings), ...forecast].flatMap(({ lower, upper }) => [lower, upper]);
    const range = span([...valuesOf(readings), ...bounds], 0.1);
    const expected = (point) => isBounded(point) && `expected: ${spell(point).interval}`;
    const reasons = hover(incidents, ({ start, reason }) => [clockTime(start), reason]);
    const options = [["", "Just ahead"], ...HORIZONS.map((each) => [each, `${duration(each)} ahead`])];
    return {
      subject: chosen,
      isTall: true,
      choices: [{ key: "ahead", label: "Forecast", options, chosen: chosen ?? "" }],
      description: [`The last ${readings.length} readings.`, ...incidents.map(({ reason }) => reason)].join(" "),
      legend: [
        ["line", "ink", "Readings"],
        ["edged", "reading", "Expected before each, 95%"],
        forecast.length > 0 && ["dash", "reading", "Forecast, with its 95% band"],
        incidents.length > 0 && ["dot", "bad", "Incident"],
      ],
      traces: [
        ...band(timesOf(readings), readings, "reading", 0.12),
        ...band(timesOf(forecast), forecast, "reading", 0.2),
        line(timesOf(forecast), valuesOf(forecast), "reading", {
          dash: "6px,4px",
          ...hover(forecast, (point) => [clockTime(point.time), `forecast: ${spell(point).value}`, expected(point)]),
        }),
        line(timesOf(readings), valuesOf(readings), "ink", {
          width: 1.25,
          ...hover(readings, (point) => [clockTime(point.time), number(point.value), expected(point)]),
        }),
        dots(timesOf(incidents), valuesOf(incidents), "bad", reasons),
      ],
      layout: {
        margin: { l: 4, r: 8, t: 22, b: 24 },
        hoverdistance: 40,
        shapes: incidents.map(shade),
        annotations: incidents.map(label),
        xaxis: { type: "date" },
        yaxis: { range },
      },
    };
  },
};
