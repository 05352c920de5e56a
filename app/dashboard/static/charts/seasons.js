// The usual day, week or other cycle of a time series.

import { duration, number, percent } from "../format.js";
import { hover, line } from "./marks.js";
import { axisTitle } from "./plotly.js";

const DAY = 86400;
const DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const clock = (offset) => new Date(1000 * offset).toISOString().slice(11, 16);
const pictures = new Map();

/** What a cycle is called, how a place in it is written, and the seconds between its ticks. */
function cycleOf(period) {
  if (period === DAY) return { noun: "day", place: clock, tick: clock, step: DAY / 4 };
  const day = (offset) => DAYS[Math.floor(offset / DAY)];
  if (period === 7 * DAY) return { noun: "week", place: (at) => `${day(at)} ${clock(at)}`, tick: day, step: DAY };
  return { noun: `cycle of ${duration(period)}`, place: duration, tick: duration, step: period / 4 };
}

function pictureOf(period) {
  const { noun, place, tick, step } = cycleOf(period);
  const tickvals = Array.from({ length: Math.round(period / step) }, (_, index) => index * step);

  async function draw({ summary, ask }) {
    const { share, points } = (await ask("seasons")).find((season) => season.period === period);
    const highest = points.reduce((a, b) => (b.value > a.value ? b : a));
    const [offsets, values] = ["offset", "value"].map((key) => points.map((point) => point[key]));
    const title = axisTitle(`${summary.params.timezone} time`);
    return {
      description: `It is highest at ${place(highest.offset)}, at ${number(highest.value)}.`,
      legend: [
        ["line", "belief", "At today's level"],
        share < 0.9 && ["none", "muted", `Forecasts use only ${percent(share, 0.1)} of this pattern`],
      ],
      traces: [
        line(
          offsets,
          values,
          "belief",
          hover(points, ({ offset, value }) => [place(offset), number(value)]),
        ),
      ],
      layout: {
        hovermode: "x",
        xaxis: { title, range: [0, period], showgrid: true, tickvals, ticktext: tickvals.map(tick) },
      },
    };
  }

  return { title: `The usual ${noun}`, draw };
}

/** The same picture for the same period, so that it keeps its panel. */
export function seasonPicture({ period }) {
  if (!pictures.has(period)) pictures.set(period, pictureOf(period));
  return pictures.get(period);
}
