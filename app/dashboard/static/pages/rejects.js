// What the service has not counted lately: refused rows, and series from agents that it left out.

import { request } from "../api.js";
import { poll } from "../connection.js";
import { fillIfChanged, h, setText, table } from "../dom.js";
import { clockTime, count, counted } from "../format.js";
import { placeOf } from "../forms/refusals.js";

/** As many as the service keeps. */
const KEPT = 1000;
const FIRST_SHOWN = 100;
const REJECT_HEADINGS = ["Time", "Estimator or source", "Where", "Field", "Reason"];
const DROPPED_HEADINGS = ["Last time", "Metric", "How many", "Reason"];

const rejectRow = ({ time, name, source, row, line, field, reason }) =>
  h(
    "tr",
    h("td.muted.when", clockTime(time)),
    h("td", name ?? source),
    h("td.when", row != null && placeOf(row, line && line - row)),
    h("td", field),
    h("td.reason", reason),
  );

/** The service keeps only the first of one request's bad rows. */
function rejectRows(rejects, most) {
  const requestOf = ({ time, rejected_total }) => `${time} ${rejected_total}`;
  const requests = Map.groupBy(rejects, requestOf);
  return rejects.slice(0, most).map((reject) => {
    const ofRequest = requests.get(requestOf(reject));
    const isFirstOfPart = reject.rejected_total && reject === ofRequest[0];
    const remark = () =>
      `This request had ${count(reject.rejected_total)} bad rows, of which ${ofRequest.length} are kept:`;
    return [
      isFirstOfPart && h("tr", h("td.warning", { colspan: REJECT_HEADINGS.length }, remark())),
      rejectRow(reject),
    ];
  });
}

const droppedRow = ({ time, metric, name, count, reason, example }) =>
  h(
    "tr",
    h("td.muted.when", clockTime(time)),
    h("td", metric, name && name !== metric && h("div.muted.small", name)),
    h("td.when", counted(count, "point")),
    h("td.reason", reason, example && h("div.muted.small", example)),
  );

export async function rejectsPage(show, signal) {
  const [refused, dropped] = [0, 1].map(() => h("div.scroller", { tabindex: 0 }));
  const extent = h("p.muted.grow");
  let most = FIRST_SHOWN;
  const onclick = () => {
    most = KEPT;
    refresh();
  };
  const more = h("button", { type: "button", onclick }, "Show all");

  async function load() {
    const [rejects, { items }] = await Promise.all([
      request("rejects", { query: { limit: KEPT }, signal }),
      request("dropped", { signal }),
    ]);
    fillIfChanged(refused, [rejects, most], () =>
      rejects.length
        ? table(".rejects", REJECT_HEADINGS, h("tbody", rejectRows(rejects, most)))
        : h("p.nothing", "No row has been refused."),
    );
    fillIfChanged(dropped, items, () =>
      items.length
        ? table(".rejects", DROPPED_HEADINGS, h("tbody", items.map(droppedRow)))
        : h("p.nothing", "Nothing that an agent sent has been left out."),
    );
    more.hidden = rejects.length <= most;
    const part = more.hidden ? "All" : `The newest ${most} of`;
    const limit = rejects.length === KEPT ? " The service keeps no more than that." : "";
    setText(extent, rejects.length ? `${part} ${count(rejects.length)} entries, newest first.${limit}` : "");
  }

  await load();
  const refresh = poll(signal, load);
  show(
    "Rejects",
    h("h1", "Rejects"),
    h("p.muted", "What was sent and not counted, for senders that do not read replies."),
    h("section.card.flush", h("h2", "Series left out"), dropped),
    h("section.card.flush", h("h2", "Refused rows"), h("div.row.inset", extent, more), refused),
  );
}
