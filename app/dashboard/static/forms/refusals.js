// The service's refusals in a form's own words. A control's `data-key` is what the API calls it.

/** Quoted text, which may be the user's and is left alone; or a key, with any `=` or `:` that follows it. */
const MENTION = /(?<!\w)'[^']*'(?!\w)|"[^"]*"|(?<![\w.-])(`?)([a-z_]+(?:\.\w+)*)(?:\[\d+\])*`?(=\w*|:)?/g;

const labelOf = (control) => control.labels[0].textContent.replace(/ \((required|optional)\)$/, "");

/** Of `half_life.seconds`, the control for that or else for `half_life`. */
function controlFor(form, key) {
  const controls = [...form.querySelectorAll("[data-key]")];
  return controls.find(({ dataset }) => key === dataset.key || key.startsWith(`${dataset.key}.`));
}

/** Also unfolds each control that it names. A plain word counts as a key only where its marks show that it is one. */
export function inFormWords(message, form) {
  return message.replace(/^in the query, /, "").replace(MENTION, (whole, tick, key, mark = "") => {
    const control = key && (tick || mark || /[_.]/.test(key)) && controlFor(form, key);
    if (!control) return whole;
    control.closest("details")?.setAttribute("open", "");
    if (mark === ":") return `${labelOf(control)}:`;
    return `“${labelOf(control)}”${mark.length > 1 && control.type !== "checkbox" ? ` = ${mark.slice(1)}` : ""}`;
  });
}

/** A row as its file has it. The API counts from 0, and `firstLine` is known only where each line is one row. */
export const placeOf = (row, firstLine) => (firstLine ? `line ${firstLine + row}` : `data row ${row + 1}`);

export const withPlace = (message, firstLine) =>
  message.replace(/(^|the first is )row (\d+), /, (_, start, row) => `${start}${placeOf(Number(row), firstLine)}, `);
