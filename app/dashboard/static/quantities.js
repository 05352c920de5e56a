// A summary's estimates as single numbers, each with the id by which the API knows it, such as `coefficients[1]`.

import { fullLabel, indices, partLabel } from "./wording.js";

const MOST_ENTRIES = 40;
const SHARES = /^(probabilit|class_probabilities|weights|unseen)/;
/** Estimates in the unit of the readings, which can share an axis with them. */
const LOCATIONS = ["mean", "means", "location", "direction", "quantiles", "level"];
const FIELDS = ["value", "sd", "lower", "upper"];

export const isShare = (id) => SHARES.test(id);
const isNested = (part) => part !== null && typeof part === "object";

/** Up to `most` entries of each estimate; of labels, the likeliest first. */
export function entriesOf(summary, most = MOST_ENTRIES) {
  return Object.entries(summary.estimates).flatMap(([name, estimate]) => unfold(summary, name, estimate, most));
}

export const predictiveEntries = (summary) =>
  summary.predictive ? unfold(summary, "predictive", summary.predictive, MOST_ENTRIES) : [];

function unfold(summary, name, fields, most, path = []) {
  const shape = FIELDS.map((field) => fields[field]).find(isNested);
  if (!shape) {
    const id = name + indices(path);
    const part = partLabel(summary, name, path);
    return [{ ...fields, id, name, path, part, label: fullLabel(name, part, path), isShare: isShare(name) }];
  }
  const keys = Array.isArray(shape) ? [...shape.keys()] : Object.keys(shape).sort((a, b) => shape[b] - shape[a] || 0);
  const entries = [];
  for (const key of keys) {
    if (entries.length >= most) break;
    const inner = Object.fromEntries(
      FIELDS.map((field) => [field, isNested(fields[field]) ? fields[field][key] : null]),
    );
    entries.push(...unfold(summary, name, inner, most - entries.length, [...path, key]));
  }
  return entries;
}

export const isBounded = (entry) => entry?.lower != null && entry.upper != null;

/** Whether `curve` answers for it. A maximum-likelihood fit has at most an interval. */
export const hasCurve = (entry) => isBounded(entry) && !entry.name.endsWith("_ml");

/** For a menu. */
export const optionsOf = (entries) => entries.map(({ id, label }) => [id, label]);

/** The name of the first estimate, and its entries, for a kind whose first estimate is by label. */
export function labelShares(summary, entries) {
  const [name] = Object.keys(summary.estimates);
  return [name, entries.filter((entry) => entry.name === name && entry.path.length)];
}

/** What most people want to see first. There is none for a bare density, whose bandwidth is only a setting. */
export function mainEntry(summary, entries = entriesOf(summary, 2)) {
  const [first, second] = entries;
  if (first?.name === "weights") return entries.find((entry) => entry.name === "means") ?? first;
  if (first?.name === "coefficients" && summary.params.intercept && second?.name === first.name) return second;
  return first?.name === "bandwidth" ? undefined : first;
}

/** The entry of the predictive that is in the same unit as `entry`, if there is one. */
export function predictiveFor(summary, entry) {
  const predictives = predictiveEntries(summary);
  if (!entry) return predictives[0];
  if (entry.isShare || summary.params.matrix || summary.params.family === "bernoulli") return undefined;
  const next = predictives[predictives[0]?.path.length ? entry.path.at(-1) : 0];
  const isItsMean = entry.value != null && Math.abs(entry.value - next?.value) <= 1e-9 * Math.abs(entry.value);
  return LOCATIONS.includes(entry.name) || isItsMean ? next : undefined;
}

/** The newest reading of one entry of the predictive. */
export function lastReading({ last }, predictive) {
  const value = predictive?.path.length ? last?.value[predictive.path[0]] : last?.value;
  return predictive && typeof value === "number" && (last.trials ?? last.exposure ?? 1) === 1 ? value : null;
}

/** The service's reason why a quantity is undefined. */
export const whyUndefined = (summary, name) =>
  summary.notes.find((note) => note.startsWith(`${name}: `))?.slice(name.length + 2);
