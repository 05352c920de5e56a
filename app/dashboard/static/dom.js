// Building elements. Strings only ever become text nodes, so nothing that a user wrote is read as markup.

/** `h("a.name", {href}, "text", child)`. Attributes named `on…` are listeners; false and null ones are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** Leaves equal text alone, so that a selection survives and a screen reader does not repeat it. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

const built = new WeakMap();

/** Refills `element` only when `source` has changed, so that what is inside keeps its focus and its input. */
export function fillIfChanged(element, source, build) {
  const key = JSON.stringify(source);
  if (built.get(element) === key) return;
  built.set(element, key);
  fill(element, build());
}

/** Makes `children` the children of `parent` while moving as few as it can, since a moved element loses its focus. */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  children.forEach((child, index) => {
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
}

/** Each option is a value, or a value and its label. */
export function setOptions(select, options, chosen) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  fillIfChanged(select, pairs, () => pairs.map(([value, label]) => h("option", { value }, label)));
  if (chosen != null && select.value !== String(chosen)) select.value = chosen;
  return select;
}

/** A column's heading is its text, or its text and the classes of its cell. */
export function table(selector, headings, body) {
  const cells = headings
    .map((heading) => [heading].flat())
    .map(([text, classes = ""]) => h(`th${classes}`, { scope: "col" }, text));
  return h(`table${selector}`, h("thead", h("tr", cells)), body);
}

export const card = (title, ...content) => h("section.card.stack", h("h2", title), content);

/** A chip for each text, which a click removes. `onChange` gets those that are left. */
export function fillWithChips(element, texts, onChange) {
  const chip = (text) => {
    const onclick = () => onChange(texts.filter((each) => each !== text));
    return h("button.chip.removable", { type: "button", "aria-label": `Remove ${text}`, onclick }, text);
  };
  fillIfChanged(element, texts, () => texts.map(chip));
}

export const swatch = (shape, colour) => h(`span.swatch.${shape}`, { style: { color: `var(--${colour})` } });

/** Each entry is a swatch's shape, the name of its colour and a label. */
export const legendItems = (entries) => entries.map(([shape, colour, label]) => h("li", swatch(shape, colour), label));

/** A cell with a value, and its interval below. */
export const figureCell = ({ value, interval }) => h("td.number", h("div", value), h("div.muted.small", interval));

/** A phone has no room for the head of a `.labelled` table, and labels each cell instead. */
export function labelCells(row, headings) {
  [...row.children].forEach((cell, column) => (cell.dataset.heading = [headings[column]].flat()[0]));
  return row;
}

/** `rows` holds the cells of each row. */
export function labelledTable(selector, headings, rows) {
  const body = rows.map((cells) => labelCells(h("tr", cells), headings));
  return table(`${selector}.labelled`, headings, h("tbody", body));
}
