// What is wrong with one estimator now: its open incident, and the alerts that are firing on it.

import { request } from "../api.js";
import { poll } from "../connection.js";
import { fillIfChanged, h } from "../dom.js";
import { clockTime } from "../format.js";
import { openIncident } from "../traits.js";
import { aboutAlert } from "../wording.js";

const item = ([label, text, since]) =>
  h("li", h("span.chip.odd", label), h("p.grow", text), h("span.muted.small", `since ${clockTime(since)}`));

export function firing(name, signal) {
  const element = h("ul.card.flush.items.firing");
  let alerts = [];
  let incident;

  function write() {
    const lines = [
      ...alerts.map((alert) => ["alert", `${name} ${aboutAlert(alert)} (rule ${alert.rule})`, alert.since]),
      ...(incident ? [["incident", incident.reason, incident.start]] : []),
    ];
    fillIfChanged(element, lines, () => lines.map(item));
  }

  async function load() {
    const { items } = await request("alerts", { query: { match: name }, signal, isQuiet: true });
    alerts = items.filter(({ status }) => status === "firing");
    write();
  }

  return {
    element,
    start: () => poll(signal, load, { vouches: false })(),
    update({ summary }) {
      incident = openIncident(summary);
      write();
    },
  };
}
