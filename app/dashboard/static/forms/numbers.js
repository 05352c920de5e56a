// Typed numbers, where a comma could be a decimal mark, a thousands mark or the gap between a vector's entries.

import { parseJson } from "./form.js";

/** Throws if the text could be one number or several. A first row settles an estimator's shape for good. */
export function refuseAmbiguous(label, text) {
  if (!/^[-+]?[\d.]+(,\d+)+(\.\d+)?$/.test(text)) return;
  throw new Error(
    `${label}: “${text}” could be one number or several. ` +
      `Write one number without commas, as in 20.5 or 1250, or several as [${text.replaceAll(",", ", ")}].`,
  );
}

/** A vector with commas between its entries, in which a gap is null; or JSON; or one number. */
export function readNumbers(label, text, { areSeveral }) {
  if (/^\s*[[{]/.test(text)) return parseJson(label, text);
  if (!areSeveral) refuseAmbiguous(label, text);
  return text.includes(",") ? text.split(",").map((entry) => entry.trim() || null) : text;
}
