// The fields of one observation, or of a question about the next. Numbers go as typed, and the service judges them.

import { fillIfChanged, h } from "../dom.js";
import { capital, reading } from "../format.js";
import { field, input, parseJson } from "./form.js";
import { readNumbers } from "./numbers.js";

const MOST_FEATURE_FIELDS = 12;

function readValue(text, { isLabel, takesCounts, takesVector, length }) {
  if (isLabel) return takesCounts && /^\{\s*".*\}$/.test(text) ? parseJson("Value", text) : text;
  const value = takesVector ? readNumbers("Value", text, { areSeveral: length > 1 }) : text;
  return length === 1 ? [value].flat() : value;
}

function valueHint({ isLabel, isBinary, takesVector, length, entryNames, extras }) {
  if (isLabel) return "a label";
  if (isBinary) return extras.includes("trials") ? "1, 0 or successes" : "1 or 0";
  if (length) return entryNames?.join(", ") ?? `${length} numbers, with commas`;
  return takesVector ? "a number, or several as [1, 2]" : "a number";
}

function extraInput(name, { textExtras }) {
  if (name === "time") return input({ type: "datetime-local", step: 1, "data-key": name });
  return input({ "data-key": name, ...(textExtras.includes(name) ? { required: true } : { placeholder: "1" }) });
}

/** What is not a number goes as it is, for the service to say why. A time is on this device's clock. */
function readExtra(name, text, { textExtras }) {
  if (name === "time") return new Date(text).getTime() / 1000;
  return Number.isFinite(+text) && !textExtras.includes(name) ? +text : text;
}

export function rowFields({ isQuestion }) {
  const value = input({ name: "value", "data-key": "value", required: !isQuestion });
  const others = h("div.fields");
  const valueField = field(isQuestion ? "Value to judge (optional)" : "Value", value);
  const element = h("div.stack", isQuestion ? [others, valueField] : [valueField, others]);
  let traits;
  let names = [];
  let inputs = [];

  function update(summary, newTraits) {
    traits = newTraits;
    const { takesFeatures, features, extras, isSeries } = traits;
    const isByName = features.length > 0 && features.length <= MOST_FEATURE_FIELDS;
    names = takesFeatures ? (isByName ? features : ["x"]) : [...extras, ...(isSeries ? ["time"] : [])];
    value.placeholder = summary.cumulative && !isQuestion ? "the running total" : valueHint(traits);
    others.hidden = !names.length;
    fillIfChanged(others, names, () => {
      const placeholder = isByName ? "" : "a number, or several as [1, 2]";
      inputs = names.map((name) => (takesFeatures ? input({ required: true, placeholder }) : extraInput(name, traits)));
      const labelOf = (name) => (name === "time" ? "Time (optional)" : name === "x" ? name : capital(name));
      return names.map((name, index) => field(takesFeatures ? name : labelOf(name), inputs[index]));
    });
    if (traits.seeksRoot)
      inputs[0].placeholder = `the level used; ${reading(summary.estimates.next_x.value)} by default`;
  }

  function read() {
    const texts = inputs.map((each) => each.value.trim());
    const row = value.value.trim() ? { value: readValue(value.value.trim(), traits) } : {};
    if (traits.takesFeatures) {
      const areSeveral = traits.features.length > 1;
      return { ...row, x: texts.length > 1 ? texts : readNumbers(names[0], texts[0], { areSeveral }) };
    }
    const given = names.map((name, index) => [name, texts[index]]).filter(([, text]) => text);
    return { ...row, ...Object.fromEntries(given.map(([name, text]) => [name, readExtra(name, text, traits)])) };
  }

  return { element, update, read, value };
}
