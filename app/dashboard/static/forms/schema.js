// Fields for a kind's prior or params, from their JSON Schema.

import { h, setOptions } from "../dom.js";
import { field, input, parseJson } from "./form.js";
import { refuseAmbiguous } from "./numbers.js";

/** Descriptions put code between backticks. */
export const prose = (text) => text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));

const written = (value) => (typeof value === "string" ? value : JSON.stringify(value));

function oneField(key, name, schema, isRequired, example) {
  const forms = schema.anyOf ?? [schema];
  const choices =
    forms.find((each) => each.enum)?.enum ?? (forms.some(({ type }) => type === "boolean") && [true, false]);
  const list = forms.find(({ type }) => type === "array");
  const usual = schema.default == null ? "" : written(schema.default);
  const placeholder = usual || (example === undefined ? "" : `such as ${written(example)}`);
  const control = choices
    ? setOptions(h("select", { required: isRequired }), [["", usual && `${usual} (default)`], ...choices.map(written)])
    : input({ required: isRequired, placeholder });

  control.dataset.key = key;

  function read() {
    const text = control.value.trim();
    if (!text) return undefined;
    if (choices) return choices.find((choice) => written(choice) === text);
    if (/^[[{]/.test(text)) return parseJson(name, text);
    const cell = (entry) => (list?.items?.type !== "string" && entry && Number.isFinite(+entry) ? +entry : entry);
    const takesNumber = forms.some(({ type }) => type === "number");
    if (list && takesNumber) refuseAmbiguous(name, text);
    const isList = list && (text.includes(",") || !takesNumber);
    return isList ? text.split(",").map((entry) => cell(entry.trim())) : cell(text);
  }

  const element = field(
    isRequired ? `${name} (required)` : name,
    control,
    schema.description && prose(schema.description),
  );
  return { name, element, read, fillExample: () => (control.value = example === undefined ? "" : written(example)) };
}

/** `part` is what the API calls them together. */
export function schemaFields(part, { properties, required = [] }, example = {}) {
  const fields = Object.entries(properties)
    .sort(([a], [b]) => required.includes(b) - required.includes(a))
    .map(([name, schema]) => oneField(`${part}.${name}`, name, schema, required.includes(name), example[name]));
  return {
    element: h(
      "div.fields.roomy",
      fields.map(({ element }) => element),
    ),
    isEmpty: !fields.length,
    isNeeded: required.length > 0,
    read: () =>
      Object.fromEntries(fields.map(({ name, read }) => [name, read()]).filter(([, value]) => value !== undefined)),
    fillExample: () => fields.forEach(({ fillExample }) => fillExample()),
  };
}
