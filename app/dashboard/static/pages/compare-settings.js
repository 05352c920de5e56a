// What a comparison asks: the quantity, the direction, the baseline and the planned split. They live in the address.

import { h, setOptions } from "../dom.js";
import { distinguished } from "../format.js";
import { field, input } from "../forms/form.js";
import { refuseAmbiguous } from "../forms/numbers.js";
import { param, remember } from "../links.js";
import { entriesOf, hasCurve, optionsOf } from "../quantities.js";
import { traitsOf } from "../traits.js";
import { DIRECTIONS } from "../wording.js";
import { names } from "./arm-picker.js";

const RESPONSE = "response";
const SPLITS = Object.entries({ "": "Equal", shares: "Other shares…", none: "Not planned" });

export function compareSettings(catalogue, onChange) {
  const setting = (key, control, changes = () => ({ [key]: control.value })) => {
    control.dataset.key = key;
    control.onchange = () => {
      remember(changes());
      reflect();
      onChange();
    };
    return control;
  };
  const of = setting("of", h("select"), () => ({ of: of.value, x: of.value === RESPONSE ? x.value : null }));
  const x = setting("x", input({ value: param("x") }));
  const best = setting("best", setOptions(h("select"), DIRECTIONS, param("best")));
  const baseline = setting("baseline", h("select"));
  const shares = setting("split", input({ placeholder: "such as 9, 1" }));
  const plan = setting("plan", h("select"), () => ({ split: plan.value === "shares" ? shares.value : plan.value }));
  const split = param("split") ?? "";
  setOptions(plan, SPLITS, ["", "none"].includes(split) ? split : "shares");
  shares.value = plan.value === "shares" ? split : "";
  const element = h(
    "div.row.ends.settings",
    field("Quantity", of),
    field("At x", x),
    field("Best is", best),
    field("Baseline", baseline),
    field("Planned split", plan),
    field("Shares", shares),
  );
  let features = [];

  function reflect() {
    const labels = distinguished(names(), 36);
    const options = names().map((name, index) => [name, labels[index]]);
    setOptions(baseline, options, names().includes(param("baseline")) ? param("baseline") : names()[0]);
    element.hidden = names().length < 2;
    x.parentElement.hidden = of.value !== RESPONSE;
    shares.parentElement.hidden = plan.value !== "shares";
  }

  /** Offers what any arm has. A choice that none has, left from earlier arms, is dropped. */
  function offer(summaries) {
    const offered = new Map(summaries.flatMap((summary) => optionsOf(entriesOf(summary).filter(hasCurve))));
    const traits = traitsOf(summaries[0], catalogue.get(summaries[0].kind));
    if (traits.takesFeatures && !traits.isLabel) offered.set(RESPONSE, "response at x");
    const wanted = param("x") ? RESPONSE : param("of");
    // The service also knows entries by their meaning, and more labels than a menu holds.
    if (wanted && !offered.has(wanted) && summaries.some(({ estimates }) => wanted.split("[")[0] in estimates))
      offered.set(wanted, wanted);
    if (wanted && !offered.has(wanted) && offered.size) remember({ of: null, x: null });
    if (of !== document.activeElement)
      setOptions(of, [...offered], offered.has(wanted) ? wanted : offered.keys().next().value);
    // Labels change places as they are counted, and the comparison must not change its subject with them.
    if (!param("of") && of.value.includes("[")) remember({ of: of.value });
    features = traits.features;
    x.placeholder = features.join(", ");
    reflect();
  }

  /** The quantity, as the API takes it. Throws while it is incomplete. */
  function quantity() {
    if (of.value !== RESPONSE) return { of: of.value };
    if (!x.value.trim()) throw new Error("Fill in “At x”: the features at which to compare the response.");
    if (features.length < 2) refuseAmbiguous("At x", x.value.trim());
    return { of: RESPONSE, x: x.value };
  }

  const planned = () => ({ "": names().fill(1).join(), shares: shares.value, none: null })[plan.value];
  const question = () => ({ names: names().join(), best: best.value, baseline: baseline.value, split: planned() });
  return { element, reflect, offer, quantity, question };
}
