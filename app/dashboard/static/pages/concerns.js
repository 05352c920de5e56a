// The reasons for which an estimator may need a person, from the worst sort to the mildest.
//
// Each `find` gives its worst `items`, as `{name, text, since}`, and how many there are in all.

import { request, secondsSince } from "../api.js";
import { counted, duration, lastRow, number } from "../format.js";
import { link } from "../links.js";
import { EXTREME_TAIL, openIncident } from "../traits.js";
import { aboutAlert } from "../wording.js";
import { silentSeconds } from "./list-query.js";

export const MOST_SHOWN = 5;
const INCIDENTS_WEIGHED = 50;
const ODDS = number(1 / EXTREME_TAIL);

let latestSearch = Promise.resolve();

/** Each looks at the whole store. They take turns, so that the gravest is not slowed by the others. */
async function search(query, signal, describe, order = () => 0) {
  const ask = () => request("estimators", { query: { limit: MOST_SHOWN, ...query }, signal, isQuiet: true });
  const { items, matched } = await (latestSearch = latestSearch.then(ask, ask));
  const described = items.toSorted(order).map((summary) => ({ name: summary.name, ...describe(summary) }));
  return { items: described.filter(({ text }) => text), total: matched };
}

/** How many standard deviations an open incident lies from what was expected. */
function severity(summary) {
  const { value, expected } = openIncident(summary) ?? {};
  return Math.abs(value - expected) / (summary.predictive?.sd || 1) || 0;
}

export const CONCERNS = [
  {
    label: "alert",
    isGrave: true,
    more: () => link("alerts"),
    async find(signal) {
      const found = await request("alerts", { query: { limit: 1000 }, signal, isQuiet: true });
      const firing = found.items.filter(({ status }) => status === "firing").sort((a, b) => a.silenced - b.silenced);
      const undelivered = found.contacts
        .filter(({ error }) => error)
        .map(({ name, waiting, error, failing_since: since }) => {
          const text = `${counted(waiting, "message")} cannot be delivered: ${error}`;
          return { name: `Contact ${name}`, href: link("alerts"), text, since };
        });
      const items = firing.map((alert) => {
        const { name, rule, since, silenced } = alert;
        return { name, since, text: `${aboutAlert(alert)} (rule ${rule}${silenced ? ", silenced" : ""})` };
      });
      return { items: [...undelivered, ...items], total: undelivered.length + found.firing };
    },
  },
  {
    label: "incident",
    isGrave: true,
    more: () => link("", { show: "incident" }),
    find: (signal) =>
      search(
        { incident: true, sort: "last_tail", limit: INCIDENTS_WEIGHED },
        signal,
        (summary) => ({ text: openIncident(summary)?.reason, since: openIncident(summary)?.start }),
        (a, b) => severity(b) - severity(a),
      ),
  },
  {
    label: "extreme",
    isGrave: true,
    more: () => link("", { show: "odd", sort: "last_tail" }),
    find: (signal) =>
      search({ tail_below: EXTREME_TAIL, sort: "last_tail" }, signal, (summary) => ({
        text: summary.last && `Its last reading, ${lastRow(summary)}, had a chance of under 1 in ${ODDS}.`,
        since: summary.last?.time,
      })),
  },
  {
    label: "silent",
    more: () => link("", { show: "silent", sort: "-age_seconds", silence: silentSeconds() }),
    find: (signal) =>
      search({ silent_for: silentSeconds(), sort: "-age_seconds" }, signal, ({ n, counted_at }) => ({
        text: `${n ? "No row" : "Not one row since it was made or reset,"} for ${duration(secondsSince(counted_at))}.`,
      })),
  },
];
