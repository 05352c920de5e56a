// One file on its way in: what the service's reader finds in it, what it would count, and then counting it.

import { estimatorPath, request } from "../api.js";
import { fill, h, table } from "../dom.js";
import { capital, clockTime, counted, shorten } from "../format.js";
import { signalsInTurn } from "../pace.js";
import { columnChoices } from "./columns.js";
import { describeCounts } from "./counts.js";
import { fingerprint } from "./fingerprint.js";
import { check, form } from "./form.js";
import { readingOptions } from "./reading.js";
import { inFormWords, withPlace } from "./refusals.js";

const PREVIEW_ROWS = 3;
/** Binary formats are known by their first bytes. */
const TYPES = { json: "application/json", jsonl: "application/x-ndjson", ndjson: "application/x-ndjson" };

function firstRows({ columns, rows }) {
  const cellsOf = (row) => row.map((cell) => h("td", shorten(cell ?? "", 40)));
  const body = rows.slice(0, PREVIEW_ROWS).map((row) => h("tr", cellsOf(row)));
  const names = columns.map(({ name }) => name);
  return table("", names, h("tbody", body));
}

function aboutTimes({ accepted, preview: { earliest, latest } }, { last, history }) {
  if (!accepted) return [];
  if (!earliest) return [h("p", "No times are read, so every row is dated now.")];
  const isBehind = last && Date.parse(earliest) < Date.parse(last.time);
  const warning = () =>
    `This file starts before the newest row already counted (${clockTime(last.time)}). ` +
    (history ? "The history cannot go back, so it will show the older rows at that one moment. " : "") +
    "Rows that also came in another file would count twice. To avoid this, reset and load the oldest file first.";
  return [
    h("p", `Its times run from ${clockTime(earliest)} to ${clockTime(latest)}, on this device's clock.`),
    isBehind && h("p.warning", warning()),
  ];
}

/** `current` gives the estimator's summary and traits. `onEnd` gets what to say, or nothing if the user cancels. */
export function fileForm(name, file, { current, signal, onEnd }) {
  const reading = readingOptions(file);
  const [title, head, columns] = [h("span.muted"), h("div.scroller.preview", { tabindex: 0 }), h("div.fields.roomy")];
  const skip = h("input", { type: "checkbox", "data-key": "on_error" });
  const trial = h("div.outcome.trial", { role: "status" });
  const load = h("button.primary", "Load");
  const nextTrial = signalsInTurn(signal);
  let [identity, choices, readAs, firstLine] = [];

  const headers = { "content-type": TYPES[file.name.split(".").at(-1).toLowerCase()] ?? "text/csv" };
  const send = (query, signal) =>
    request(estimatorPath(name, "observations"), { method: "POST", query, headers, body: file, signal });
  const reword = (message) => inFormWords(withPlace(message, firstLine), element);

  /** As a `source`, the file is remembered for good. Another column or sheet of it is other data. */
  function queryToCount() {
    const mapping = choices.read();
    const options = reading.read();
    const source = `file ${identity} ${options.sheet ?? ""} ${choices.valuePlaces()}`.slice(0, 300);
    return { ...options, ...mapping, timezone: mapping.time && reading.zone(), source, offset: 0 };
  }

  async function findColumns(signal) {
    const options = reading.read();
    if (readAs === JSON.stringify(options)) return;
    const { preview } = await send({ ...options, dry_run: true, preview: true }, signal);
    if (!choices) reading.heedHeadings(preview.time);
    choices = columnChoices(preview, current().traits, choices);
    [readAs, firstLine] = [JSON.stringify(options), preview.first_line];
    fill(title, ` · ${counted(preview.count, "row")}`);
    fill(head, firstRows(preview));
    fill(columns, choices.elements, reading.zoneField);
  }

  async function tryOut() {
    const signal = nextTrial();
    load.disabled = true;
    trial.ariaBusy = "true";
    fill(trial, "Reading…").classList.remove("error");
    try {
      await findColumns(signal);
      identity ??= await fingerprint(file);
      const counts = await send({ ...queryToCount(), dry_run: true, on_error: "skip" }, signal);
      const isHeldUp = counts.rejected.length > 0 && !skip.checked;
      fill(
        trial,
        describeCounts(counts, { isTrial: true, firstLine, reword }),
        aboutTimes(counts, current().summary),
        isHeldUp && h("p.warning", "Mend the bad rows, or tick “Skip bad rows”."),
      );
      load.disabled = isHeldUp || !counts.accepted;
    } catch (error) {
      if (signal.aborted) return;
      const isPassing = error.status === 0 || error.status >= 500 || [401, 403].includes(error.status);
      const again = isPassing && h("button", { type: "button", onclick: tryOut }, "Try again");
      fill(trial, h("p", capital(reword(error.message))), again).classList.toggle("error", "status" in error);
    }
    trial.ariaBusy = null;
  }

  const content = [
    h("p.mapping", h("strong", file.name), title),
    head,
    columns,
    reading.element,
    check("Skip bad rows", skip),
    trial,
  ];
  const cancel = h("button", { type: "button", onclick: () => onEnd() }, "Cancel");
  const element = form(content, [load, cancel], async () => {
    const counts = await send({ ...queryToCount(), on_error: skip.checked ? "skip" : "fail" }).catch((error) => {
      throw new Error(withPlace(error.message, firstLine));
    });
    onEnd(describeCounts(counts, { firstLine, reword }));
  });
  element.addEventListener("change", tryOut);
  tryOut();
  return element;
}
