// Sending one observation, which counts once however often its button is pressed.

import { estimatorPath, request } from "../api.js";
import { card, h } from "../dom.js";
import { describeCounts } from "./counts.js";
import { form } from "./form.js";
import { rowFields } from "./row.js";

export function sendForm(name) {
  const fields = rowFields({ isQuestion: false });
  /** The keys of rows that got no answer, and so may have counted. */
  const unanswered = new Map();

  const element = form(fields.element, h("button.primary", "Send"), async () => {
    const json = [fields.read()];
    const row = JSON.stringify(json);
    if (!unanswered.has(row)) unanswered.set(row, crypto.getRandomValues(new Uint32Array(4)).join("-"));
    const headers = { "idempotency-key": unanswered.get(row) };
    const counts = await request(estimatorPath(name, "observations"), { method: "POST", json, headers }).catch(
      (error) => {
        const mayHaveCounted = error.status === 0 || error.status >= 500;
        const advice = mayHaveCounted ? " Send it again: it will count only once." : "";
        throw new Error(error.message.replace(/^row 0, /, "") + advice);
      },
    );
    unanswered.delete(row);
    fields.value.value = "";
    return describeCounts(counts);
  });
  return { element: card("Send a value", element), update: fields.update };
}
