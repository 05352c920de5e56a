// Making a rule, with what it would fire on now.

import { createNamed, namedPath, request } from "../api.js";
import { fill, h, setOptions } from "../dom.js";
import { capital, count, counted } from "../format.js";
import { estimatorLink } from "../links.js";
import { signalsInTurn } from "../pace.js";
import { aboutAlert } from "../wording.js";
import { check, field, form, input } from "./form.js";
import { inFormWords } from "./refusals.js";
import { numberIn } from "./settings.js";

const ALERTS_SHOWN = 10;
/** Each condition's label, and the keys of `when` that it takes besides a bound. */
const CONDITIONS = {
  incident: ["A time series has an open incident"],
  past: ["An estimate is past a bound", "of", "confidence"],
  ahead: ["A time series is forecast to pass a bound", "within", "confidence"],
  silent: ["No row has been counted for a while", "silent_for"],
};

/** What a rule would fire on now. Nothing is stored. */
export async function tryRule(name, json, signal) {
  const query = { dry_run: true };
  const { items, firing, estimators, notes } = await request(namedPath("rules", name), {
    method: "PUT",
    query,
    json,
    signal,
  });
  const lines = items
    .slice(0, ALERTS_SHOWN)
    .map((alert) => h("li", h("a", { href: estimatorLink(alert.name) }, alert.name), " ", aboutAlert(alert)));
  const remarks = [firing > lines.length && `and ${count(firing - lines.length)} more`, ...notes].filter(Boolean);
  return [
    h("p", `It matches ${counted(estimators, "estimator")}, and would fire on ${firing ? count(firing) : "none"} now.`),
    h(
      "ul.notes",
      lines,
      remarks.map((remark) => h("li", remark)),
    ),
  ];
}

export function ruleForm(contacts, signal, onMade) {
  const text = (key, attributes) => input({ "data-key": key, ...attributes });
  const name = input({ required: true, maxlength: 200, placeholder: "such as filling" });
  const match = text("match", { required: true, placeholder: "disk.*" });
  const tag = text("tag", { placeholder: "key:value" });
  const wait = text("for", { placeholder: "0" });
  const labels = Object.entries(CONDITIONS).map(([key, [label]]) => [key, label]);
  const condition = setOptions(h("select"), labels);
  const side = setOptions(h("select"), ["above", "below"]);
  const bound = input({ required: true });
  const parts = {
    of: text("when.of", { placeholder: "the first estimate" }),
    within: text("when.within", { required: true, placeholder: "such as 86400" }),
    confidence: text("when.confidence", { placeholder: "0.95" }),
    silent_for: text("when.silent_for", { required: true, placeholder: "such as 900" }),
  };
  const boxes = contacts.map((value) => h("input", { type: "checkbox", value }));
  const trial = h("div.outcome", { role: "status" });
  const nextTrial = signalsInTurn(signal);
  const content = h(
    "div.fields.roomy",
    field("Name", name),
    field("Names that match", match),
    field("With the tag (optional)", tag),
    field("Fires while", condition),
    field("Quantity", parts.of),
    field("Side", side),
    field("Bound", bound),
    field("Within, in seconds", parts.within),
    field("Confidence", parts.confidence),
    field("Silent for, in seconds", parts.silent_for),
    field("Wait first, in seconds", wait, "How long the condition must hold."),
    h(
      "fieldset",
      h("legend", "Notify"),
      boxes.map((box) => check(box.value, box)),
      !boxes.length && h("p.muted.small", "The settings file names no contacts, so alerts are only listed and logged."),
    ),
  );

  function read() {
    const [, ...keys] = CONDITIONS[condition.value];
    const when = Object.fromEntries(keys.map((key) => [key, numberIn(parts[key]) ?? undefined]));
    if (!bound.disabled) when[side.value] = numberIn(bound);
    if (!keys.length) when.incident = true;
    const notify = boxes.filter(({ checked }) => checked).map(({ value }) => value);
    return { match: match.value.trim(), tag: tag.value.trim() || undefined, when, for: numberIn(wait) ?? 0, notify };
  }

  async function reflect() {
    const [, ...keys] = CONDITIONS[condition.value];
    const shown = [...keys.map((key) => parts[key]), ...(keys.includes("confidence") ? [side, bound] : [])];
    for (const control of [side, bound, ...Object.values(parts)])
      control.disabled = control.parentElement.hidden = !shown.includes(control);
    bound.dataset.key = `when.${side.value}`;
    const signal = nextTrial();
    fill(trial).classList.remove("error");
    if (![match, ...shown].every(({ validity }) => validity.valid)) return;
    try {
      fill(trial, await tryRule("trial", read(), signal));
    } catch (error) {
      if (!signal.aborted) fill(trial, capital(inFormWords(error.message, element))).classList.add("error");
    }
  }

  const element = form([content, trial], h("button.primary", "Create rule"), async () => {
    await createNamed("rules", name.value.trim(), read());
    element.reset();
    reflect();
    onMade();
    return "The rule is in force.";
  });
  // Not on each change alone: the trial would then move the button while it is being pressed.
  let typing;
  content.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(reflect, 300);
  });
  condition.addEventListener("change", reflect);
  reflect();
  return element;
}
