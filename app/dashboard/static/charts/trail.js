// History rows by quantity, and the axis along which they are laid out.

import { clockTime, count, localTime } from "../format.js";
import { param } from "../links.js";
import { axisTitle } from "./plotly.js";

export async function readTrail(ask, preferred = "time") {
  const rows = await ask("history");
  const byQuantity = Map.groupBy(rows, ({ quantity }) => quantity);
  const distinct = (field) => new Set(rows.map((row) => row[field])).size;
  // The rows of one load without times share a time, and only n tells them apart.
  const fitting = distinct("time") > 0.8 * distinct("n") ? preferred : "n";
  const along = ["time", "n"].includes(param("along")) ? param("along") : fitting;
  return {
    along,
    of: (id) => byQuantity.get(id) ?? [],
    place: (row) => (along === "n" ? row.n : localTime(row.time)),
    heading: (row) => `n = ${count(row.n)} · ${clockTime(row.time)}`,
    menu: {
      key: "along",
      label: "Horizontal axis",
      options: [
        ["time", "By time"],
        ["n", "By n"],
      ],
      chosen: along,
    },
    axis: along === "n" ? { type: "linear", title: axisTitle("observations") } : { type: "date" },
  };
}
