// What became of the rows of a request, or what would.

import { h } from "../dom.js";
import { capital, count, counted } from "../format.js";
import { placeOf } from "./refusals.js";

const LEFT_OUT = { missing: "missing", out_of_range: "out of range", duplicates: "counted before" };
const REJECTS_SHOWN = 5;

/** `reword` puts the service's remarks in the form's words. */
export function describeCounts(counts, { isTrial = false, firstLine = null, reword = (text) => text } = {}) {
  const rejected = counts.rejected_total || counts.rejected.length;
  const parts = [
    `${isTrial ? "Would count" : "Counted"} ${counted(counts.accepted, "row")}`,
    ...Object.entries(LEFT_OUT).map(([key, words]) => counts[key] && `${count(counts[key])} ${words}`),
    rejected && `${count(rejected)} ${isTrial ? "bad" : "rejected"}`,
  ];
  const remarks = [
    ...counts.rejected
      .slice(0, REJECTS_SHOWN)
      .map(({ row, field, reason }) => `${placeOf(row, firstLine)}, ${field}: ${reason}`),
    rejected > REJECTS_SHOWN && `and ${count(rejected - REJECTS_SHOWN)} more`,
    ...(counts.notes ?? []),
  ];
  const items = remarks.filter(Boolean).map((remark) => h("li", capital(reword(remark))));
  return [
    h("p", `${parts.filter(Boolean).join("; ")}.`, !isTrial && ` Now n = ${count(counts.n)}.`),
    h("ul.notes", items),
  ];
}
