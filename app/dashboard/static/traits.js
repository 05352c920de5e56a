// What an estimator's data is like, read from its summary and its kind's schema. Pages never go by a kind's name.

/** A newest row with a smaller tail than this is shown as odd. */
export const ODD_TAIL = 0.01;
/** So small that even 100,000 healthy streams seldom have one. */
export const EXTREME_TAIL = 1e-6;
export const isOdd = ({ last }) => last?.tail != null && last.tail < ODD_TAIL;

export const openIncident = ({ incidents }) => incidents?.findLast(({ end }) => end === null);

export const tagsOf = ({ tags }) => Object.entries(tags).map((pair) => pair.join(":"));

export function traitsOf(summary, kind) {
  const { value, time, ...extras } = kind.observation_schema.properties;
  const types = [value.type].flat();
  const takesFeatures = [extras.x?.type].flat().includes("array");
  const sample = summary.predictive?.value ?? summary.predictive?.lower ?? summary.last?.value;
  const width = Object.keys(summary.feature_moments ?? {}).length;
  const isLabel = types.includes("string");
  const seeksRoot = "next_x" in summary.estimates;
  return {
    isLabel,
    isBinary: types.includes("boolean") && !seeksRoot,
    /** Otherwise its curves are confidence distributions. */
    isBayesian: kind.posterior_family !== null,
    takesCounts: types.includes("object"),
    /** Until the first row has settled it, a kind may take either numbers or vectors. */
    takesVector: types.includes("array") && typeof sample !== "number",
    length: !isLabel && Array.isArray(sample) ? sample.length : 0,
    takesFeatures,
    features: takesFeatures ? (summary.features ?? Array.from({ length: width }, (_, index) => `x[${index}]`)) : [],
    hasNamedFeatures: takesFeatures && Boolean(summary.features),
    /** Of a vector whose entries have names. */
    entryNames: takesFeatures ? undefined : summary.features,
    /** What a row may have beside its value and its time, such as `trials`. */
    extras: takesFeatures ? [] : Object.keys(extras),
    /** Those of them that are ids, and not numbers. */
    textExtras: Object.keys(extras).filter((name) => [extras[name].type].flat().includes("string")),
    isSeries: Boolean(time),
    period: summary.params.period ?? null,
    predicts: kind.capabilities.includes("predict"),
    takesWeights: kind.capabilities.includes("weights"),
    seeksRoot,
  };
}
