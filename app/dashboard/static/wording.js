// What people call an entry of an estimate.

import { localTime, number, percent } from "./format.js";

const BEFORE_PART = {
  probabilities: "share of ",
  class_probabilities: "share of ",
  weights: "weight of ",
  mean: "mean of ",
  covariance: "covariance of ",
  precision: "precision of ",
  means: "mean of ",
  covariances: "covariance of ",
  coefficients: "coefficient of ",
  quantiles: "",
};

export const DIRECTIONS = Object.entries({ highest: "Highest", lowest: "Lowest" });

/** The values that a histogram has counted and has no bin for, in words. Empty if there are none. */
export function outsideEdges({ params: { edges }, below, above, total_weight: weight }) {
  const ends = edges
    ? [
        [below, "below", edges[0]],
        [above, "above", edges.at(-1)],
      ]
    : [];
  const parts = ends
    .filter(([mass]) => mass > 0)
    .map(([mass, side, edge]) => `${percent(mass / weight, mass / weight)} ${side} ${number(edge)}`);
  return parts.join(", ");
}

/** An alert's reason, to follow its estimator's name, with a forecast's time on this device's clock like all others. */
export function aboutAlert({ name, reason }) {
  const rest = reason.startsWith(`${name} `) ? reason.slice(name.length + 1) : reason;
  return rest.replace(/\d{4}-\d\d-\d\dT[\d:]+Z$/, (time) => localTime(time).slice(0, 16));
}

/** An entry's label where it stands beside readings, from which a seasonal series' level can lie far off. */
export const labelBesideReadings = ({ params }, { id, label }) =>
  id === "level" && params.seasons?.length ? "level, without seasons" : label;

export const indices = (path) => path.map((key) => `[${key}]`).join("");

export function fullLabel(name, part, [key]) {
  if (name === "coefficients" && part === "intercept") return part;
  if (name === "trend") return "trend per second";
  const stem = name.replace(/_ml$/, "");
  const words = stem.replaceAll("_", " ");
  // Without quotes, "share of 200" would read as a count.
  const quoted = typeof key === "string" && BEFORE_PART[stem] === "share of " ? `“${part}”` : part;
  const named = part && !quoted.startsWith("[") ? `${BEFORE_PART[stem] ?? `${words}: `}${quoted}` : words + part;
  return stem === name ? named : `${named} (max. likelihood)`;
}

export function partLabel({ params, coefficient_names: terms, features }, name, path) {
  const [key] = path;
  if (path.length === 1 && typeof key === "number") {
    if (name === "quantiles") return `p${+(100 * params.probabilities[key]).toPrecision(10)}`;
    if (name === "probabilities" && params.edges)
      return `${number(params.edges[key])} to ${number(params.edges[key + 1])}`;
    if (name === "coefficients" && terms) return terms[key];
  }
  const entries = (keys) => features && keys.map((index) => features[index]).join(" and ");
  if (["means", "weights", "covariances"].includes(name) && typeof key === "number") {
    const entry = path.length > 1 && (entries(path.slice(1)) ?? `entry ${indices(path.slice(1))}`);
    return `component ${key}${entry ? `, ${entry}` : ""}`;
  }
  if (typeof key !== "string") return (!terms && entries(path)) || indices(path);
  return [key, ...path.slice(1).map((index) => features?.[index] ?? `x[${index}]`)].join(", ");
}
