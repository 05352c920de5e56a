// The controls for how a file is read, each under the name of the service's option.

import { h, setOptions } from "../dom.js";
import { field, input } from "./form.js";

const OPTIONS = {
  encoding: ["Encoding", "utf-8", "cp1252", "utf-16"],
  delimiter: ["Delimiter", "comma", "semicolon", "tab", "pipe", "space"],
  decimal: ["Decimal mark", "point", "comma"],
  date_order: ["Date order", ["dmy", "dmy (day first)"], ["mdy", "mdy (month first)"], ["ymd", "ymd (year first)"]],
  time_unit: ["Unit of numeric times", "s", "ms", "us", "ns", "excel"],
  totals: ["Rows of totals", "keep", "drop"],
  header_row: ["Line of the header"],
  sheet: ["Sheet"],
};
const STATES_ZONE = /\b(UTC|GMT)|[A-Z][a-z]+\/[A-Z]/;

export function readingOptions(file) {
  const offered = Object.entries(OPTIONS).filter(([key]) => key !== "sheet" || /\.xlsx$/i.test(file.name));
  const controls = offered.map(([key, [label, ...values]]) => {
    const control = values.length
      ? setOptions(h("select"), [["", "automatic"], ...values])
      : input({ placeholder: "automatic" });
    control.dataset.key = key;
    return { key, control, element: field(label, control) };
  });
  // Charts are drawn on this device's clock, so 08:00 in the file should be 08:00 there.
  const value = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const zone = input({ "data-key": "timezone", value, placeholder: "the file's own, or UTC" });
  const fields = controls.map(({ element }) => element);
  return {
    element: h("details", h("summary", "How to read the file"), h("div.fields.roomy", fields)),
    zoneField: field("Time zone", zone, "Of times that state none."),
    /** A zone that is given would overrule one that the heading of the times names. */
    heedHeadings: (headings) => headings.some((each) => STATES_ZONE.test(each)) && (zone.value = ""),
    zone: () => zone.value.trim(),
    read: () => Object.fromEntries(controls.map(({ key, control }) => [key, control.value.trim()])),
  };
}
