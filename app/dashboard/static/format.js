// Numbers, intervals and times as people read them.

export const NOTHING = "–";
const formats = new Map();

function fixed(value, least, most = least) {
  const key = `${least} ${most}`;
  const options = { minimumFractionDigits: least, maximumFractionDigits: most, signDisplay: "negative" };
  if (!formats.has(key)) formats.set(key, new Intl.NumberFormat("en", options));
  return formats.get(key).format(value);
}

const magnitude = (value) => Math.floor(Math.log10(Math.abs(value)));
export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/** With a `spread`, as many digits as give the spread two. Without one, about four. */
export function number(value, spread) {
  if (value == null) return NOTHING;
  const size = value ? magnitude(value) : 0;
  const decimals = spread > 0 ? 1 - magnitude(spread) : 3 - size;
  const isExtreme = size >= 12 || (size < -4 && decimals > 6) || decimals > 16;
  if (isExtreme) return value.toExponential(clamp(size + decimals, 1, 15)).replace(/^-/, "−");
  const shown = Math.max(decimals, 0);
  return fixed(value, spread > 0 ? shown : 0, shown).replace("-", "−");
}

export const count = (value) => fixed(value, 0);
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share, spread) => (share == null ? NOTHING : `${number(100 * share, 100 * spread)}%`);

/** Never rounds a doubt away to 0% or 100%. */
export function chance(probability) {
  if (probability == null) return NOTHING;
  if (probability < 0.001) return "<0.1%";
  return probability > 0.999 ? ">99.9%" : `${fixed(100 * probability, 1)}%`;
}

/** An estimate's value and its interval, to the same precision. */
export function spell({ value, lower, upper, isShare }) {
  const isBounded = lower != null && upper != null;
  const spread = isBounded ? Math.abs(upper - lower) / 2 : 0;
  const write = isShare ? percent : number;
  const areWhole = !isShare && Number.isInteger(lower) && Number.isInteger(upper);
  const bound = (end) => write(end, areWhole ? 0 : spread);
  const ends = isBounded ? [...new Set([lower, upper])].map(bound) : [];
  return { value: write(value, spread), interval: ends.join(" to ") };
}

/** As `spell`, with a sign on each number. */
export function spellChange({ value, lower, upper, isShare }) {
  const signed = (each) => (each > 0 ? "+" : "") + (isShare ? percent : number)(each, (upper - lower) / 2);
  return {
    value: signed(value),
    interval: lower == null || upper == null ? "" : `${signed(lower)} to ${signed(upper)}`,
  };
}

/** Any observation: a number, a label, a vector or counts. */
export function reading(value) {
  if (value == null || typeof value === "number") return number(value, Math.abs(value) >= 1000 && value % 1 ? 1 : 0);
  if (Array.isArray(value)) return value.map(reading).join(", ");
  if (typeof value !== "object") return String(value);
  return Object.entries(value)
    .slice(0, 20)
    .map(([label, times]) => `${label}: ${number(times)}`)
    .join(", ");
}

/** The newest row's value, with what it was out of. Of a running total, that is its rise. */
export function lastRow({ last: { value, trials = 1, exposure = 1 }, cumulative, estimates }) {
  if (trials !== 1) return `${reading(value)} of ${number(trials)} trials`;
  if (cumulative && !estimates.probability)
    return exposure === 1 ? `${reading(value)} a second` : `${reading(value)} in ${number(exposure)} s`;
  return exposure === 1 ? reading(value) : `${reading(value)} in exposure ${number(exposure)}`;
}

export function duration(seconds) {
  const units = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
  ];
  const [length, unit] = units.find(([length]) => seconds >= 2 * length || seconds === length) ?? [1, "s"];
  return `${number(Math.round(seconds / length) || seconds)} ${unit}`;
}

export const ago = (seconds) => (seconds < 5 ? "just now" : `${duration(seconds)} ago`);

/** On this device's clock, as 2027-01-02 10:00:00.000, which is also how Plotly takes a time without a zone. */
export function localTime(iso) {
  const time = new Date(iso);
  return new Date(time - time.getTimezoneOffset() * 60_000).toISOString().slice(0, -1).replace("T", " ");
}

export const clockTime = (time) => localTime(time).slice(0, 19);

export const capital = (text) => (/^p\d/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1));
export const shorten = (text, most) => ([...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text);

/** How many characters the two texts share at their start. */
function sharedLength(one, other) {
  const differing = one.findIndex((character, index) => character !== other[index]);
  return differing < 0 ? one.length : differing;
}

/** Each text in about `most` characters, keeping the places where it differs from the others. */
export function distinguished(texts, most) {
  const all = texts.map((text) => [...text]);
  return all.map((text) => {
    const others = all.filter((other) => other !== text);
    const forks = [...new Set(others.map((other) => sharedLength(text, other)))];
    if (text.length <= most || forks.every((fork) => fork < most / 2)) return shorten(text.join(""), most);
    const room = Math.max(Math.floor(most / forks.length) - 2, 3);
    const starts = forks.map((fork) => Math.min(fork - Math.floor(room / 3), text.length - room));
    const isKept = (index) => starts.some((start) => start <= index && index < start + room);
    return text
      .map((character, index) => (isKept(index) ? character : !index || isKept(index - 1) ? "…" : ""))
      .join("");
  });
}
