// Alerts, the rules that fire them, and making a rule.

import { namedPath, request } from "../api.js";
import { poll } from "../connection.js";
import { card, fillIfChanged, h } from "../dom.js";
import { clockTime, count, counted, duration, percent } from "../format.js";
import { form } from "../forms/form.js";
import { ruleForm, tryRule } from "../forms/rule.js";
import { estimatorLink } from "../links.js";
import { aboutAlert } from "../wording.js";
import { deleteForm } from "./templates.js";

const ALERTS_SHOWN = 100;

function inWords({ incident, silent_for, of, above, below, within, confidence = 0.95 }) {
  if (incident) return "an incident is open";
  if (silent_for) return `no row has come for ${duration(silent_for)}`;
  const bound = `${above == null ? "below" : "above"} ${above ?? below}`;
  const claim = within ? `it will be ${bound} within ${duration(within)}` : `${of ?? "the estimate"} is ${bound}`;
  return `${claim}, with ${percent(confidence)} confidence`;
}

function ruleItem({ name, ...rule }, refresh) {
  const whom = [rule.match, ...[rule.tag ?? []].flat()].join(" and ");
  const wait = rule.for ? `, after ${duration(rule.for)}` : "";
  const told = rule.notify.length ? `Notifies ${rule.notify.join(", ")}.` : "Notifies nobody.";
  return h(
    "li",
    h("div.grow", h("strong", name), h("p.muted", h("code", whom), `: while ${inWords(rule.when)}${wait}. ${told}`)),
    form(null, h("button", { "aria-label": `Try ${name} now` }, "Try now"), () => tryRule(name, rule)),
    deleteForm(namedPath("rules", name), `the rule ${name}`, "Its alerts resolve.", refresh),
  );
}

const alertItem = ({ rule, name, status, since, reason, silenced }) =>
  h(
    "li",
    h(status === "firing" ? "span.chip.odd" : "span.chip", silenced ? "silenced" : status),
    h("p.grow", h("a.subject", { href: estimatorLink(name) }, name), " ", aboutAlert({ name, reason })),
    h("span.muted.small", `rule ${rule}, ${clockTime(since)}`),
  );

const contactItem = ({ name, error, waiting }) =>
  h("li", h("span.chip.odd", "undelivered"), h("p.grow", `${counted(waiting, "message")} for ${name}: ${error}`));

export async function rulesPage(show, signal) {
  const [alerts, rules] = [h("ul.items.alerts"), h("ul.items.rules")];

  async function load() {
    const query = { limit: ALERTS_SHOWN };
    const [found, defined] = await Promise.all([request("alerts", { query, signal }), request("rules", { signal })]);
    const failing = found.contacts.filter(({ error }) => error);
    fillIfChanged(alerts, [found.items, found.firing, failing], () => [
      failing.map(contactItem),
      found.items.map(alertItem),
      !found.items.length && h("li.muted", "No alert has fired."),
      found.firing > ALERTS_SHOWN &&
        h("li.muted", `The newest ${ALERTS_SHOWN} of ${count(found.firing)} that are firing.`),
    ]);
    fillIfChanged(rules, defined, () =>
      defined.length
        ? defined.map((rule) => ruleItem(rule, () => refresh()))
        : h("li.muted", "There are no rules yet."),
    );
    return found.contacts.filter(({ type }) => type).map(({ name }) => name);
  }

  const contacts = await load();
  const refresh = poll(signal, load);
  show(
    "Alerts",
    h("h1", "Alerts"),
    h("section.card.flush", h("h2", "Firing, and lately resolved"), alerts),
    h("section.card.flush", h("h2", "Rules"), rules),
    card("New rule", ruleForm(contacts, signal, refresh)),
  );
}
