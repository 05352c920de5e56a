// The pictures that fit an estimator, by the shape of what it returns.

import { hasCurve } from "../quantities.js";
import { contours } from "./contours.js";
import { fit } from "./fit.js";
import { history } from "./history.js";
import { labels } from "./labels.js";
import { path } from "./path.js";
import { posterior } from "./posterior.js";
import { predictive } from "./predictive.js";
import { regions } from "./regions.js";
import { rose } from "./rose.js";
import { seasonPicture } from "./seasons.js";
import { series } from "./series.js";

export async function picturesFor({ summary, traits, entries, entry, ask }) {
  const past = summary.history > 0 && history;
  if (traits.isSeries) return [series, ...(await ask("seasons")).map(seasonPicture), past].filter(Boolean);
  const hasPosterior = entries.some(hasCurve) || (entry && entry.value == null);
  if (traits.seeksRoot) return [path, hasPosterior && posterior].filter(Boolean);
  const isClassifier = traits.isLabel && traits.takesFeatures;
  const belief = isClassifier ? labels : hasPosterior && posterior;
  return [belief, traits.predicts && outcome(traits), past].filter(Boolean);
}

function outcome({ isLabel, takesFeatures, period, length }) {
  if (takesFeatures) return isLabel ? regions : fit;
  if (isLabel) return labels;
  if (period) return rose;
  return length > 1 ? contours : predictive;
}
