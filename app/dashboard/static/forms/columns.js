// Choosing which column of a file feeds which field, starting from what the service's reader found in it.

import { h, setOptions } from "../dom.js";
import { capital } from "../format.js";
import { check, field } from "./form.js";

/** As the service takes several columns in one option. */
const joined = (names) => names.map((name) => (/[",]/.test(name) ? `"${name.replaceAll('"', '""')}"` : name)).join(",");

/** Each choice has an `id`, and `picked` gives its columns. One with a `blank` may be left without any. */
function one(id, label, columns, [guess], blank) {
  const select = h("select", { required: !blank, "data-key": id });
  setOptions(select, [["", blank ?? "Choose a column"], ...columns], guess ?? "");
  return { id, label, blank, element: field(label, select), picked: () => [select.value].filter(Boolean) };
}

function several(id, label, columns, guesses) {
  const boxes = columns.map((name) => h("input", { type: "checkbox", checked: guesses.includes(name) }));
  const labelled = columns.map((name, index) => check(name, boxes[index]));
  const picked = () => columns.filter((_, index) => boxes[index].checked);
  return { id, label, element: h("fieldset", h("legend", label), labelled), picked };
}

/** A column is taken for a field by its name. Values are also guessed from their cells, if just enough columns fit. */
function guesser({ columns, time }, { features, entryNames, extras, isLabel }) {
  const named = (sought) => columns.map(({ name }) => name).find((name) => name.toLowerCase() === sought.toLowerCase());
  const taken = [...time, ...[...features, ...extras, ...(entryNames ?? []), "x"].map(named)];
  const free = columns.filter(({ name, looks_like }) => !taken.includes(name) && !["id", "empty"].includes(looks_like));
  const alike = free.filter(({ looks_like }) => looks_like === (isLabel ? "text" : "number"));
  const fitting = (wanted) => {
    const found = alike.length || !isLabel ? alike : free;
    return found.length === wanted ? found.map(({ name }) => name) : [];
  };
  return { named, fitting };
}

/** `earlier` are the choices for the same file as it was read before, whose picks are kept. */
export function columnChoices(preview, traits, earlier) {
  const columns = preview.columns.map(({ name }) => name);
  const { named, fitting } = guesser(preview, traits);
  const choose = (make, id, label, guesses, blank) =>
    make(id, label, columns, earlier?.carriedOver(id, columns) ?? guesses.filter(Boolean), blank);
  const slots = (key, names, guesses = []) =>
    names.map((name, index) => choose(one, `${key} ${index}`, `Column for ${name}`, [named(name) ?? guesses[index]]));

  function valueChoices() {
    const { length, entryNames, takesVector } = traits;
    const guesses = named("value") ? [named("value")] : fitting(1);
    if (entryNames) return slots("value", entryNames);
    const entries = Array.from({ length }, (_, index) => `entry ${index}`);
    if (length > 1) return slots("value", entries, fitting(length));
    return [
      takesVector ? choose(several, "value", "Value columns", guesses) : choose(one, "value", "Value column", guesses),
    ];
  }

  const fields = {
    value: valueChoices(),
    x: traits.features.length
      ? slots("x", traits.features)
      : traits.takesFeatures && [choose(several, "x", "Feature columns", [named("x")])],
    time: [
      choose(one, "time", "Time column", preview.time.slice(0, 1), "None: use now"),
      choose(one, "clock", "Clock column, if apart", preview.time.slice(1), "None"),
    ],
    // Never guessed: a table's own weight column is more often data than a row's weight.
    weight: traits.takesWeights && [choose(one, "weight", "Weight column", [], "None")],
  };
  for (const name of traits.extras) {
    const blank = traits.textExtras.includes(name) ? undefined : "None";
    fields[name] = [choose(one, name, `${name === "x" ? name : capital(name)} column`, [named(name)], blank)];
  }
  const order = [...new Set(["value", "x", ...traits.extras, "time", "weight"])].filter((key) => fields[key]);
  const choices = order.flatMap((key) => fields[key]);
  const picksOf = (key) => fields[key].flatMap(({ picked }) => picked());
  const placesOf = (picks) => picks.map((name) => columns.indexOf(name));

  return {
    elements: choices.map(({ element }) => element),
    valuePlaces: () => placesOf(picksOf("value")).sort(),

    /** By place while the file keeps its shape, since another encoding changes how names are spelt. */
    carriedOver(id, others) {
      const picks = choices.find((choice) => choice.id === id)?.picked() ?? [];
      const isAlike = others.length === columns.length;
      const found = picks.map((name) => (others.includes(name) ? name : isAlike && others[columns.indexOf(name)]));
      return found.length && found.every(Boolean) ? found : null;
    },

    /** The query's options. Throws if a field that needs a column has none. */
    read() {
      const lacking = choices.find(({ blank, picked }) => !blank && !picked().length);
      if (lacking) throw new Error(`Choose “${lacking.label}” to see what would be counted.`);
      const names = traits.entryNames ?? (traits.hasNamedFeatures ? traits.features : []);
      const text = (key) => (["value", "x", "time"].includes(key) ? joined(picksOf(key)) : picksOf(key)[0]);
      return { ...Object.fromEntries(order.map((key) => [key, text(key)])), features: joined(names) };
    },
  };
}
