// Reading the page of estimators that the address asks for.

import { request } from "../api.js";
import { currentPlace, link, param, queryOf } from "../links.js";
import { ODD_TAIL } from "../traits.js";

const PAGE_SIZE = 50;
export const SILENCES = [60, 300, 3600, 86400];

export const tags = () => currentPlace().params.getAll("tag");
export const silentSeconds = () => SILENCES.find((seconds) => String(seconds) === param("silence")) ?? 3600;

export const SORTS = [
  ["", "Name"],
  ["-name", "Name, Z to A"],
  ["-value", "Highest estimate"],
  ["value", "Lowest estimate"],
  ["-last_value", "Highest last reading"],
  ["last_value", "Lowest last reading"],
  ["last_tail", "Oddest last reading"],
  ["-n", "Most rows"],
  ["n", "Fewest rows"],
  ["age_seconds", "Latest row"],
  ["-age_seconds", "Longest silence"],
];

/** The list's filters, or null for text that no name can hold. */
function filters() {
  const text = param("q")?.trim() ?? "";
  if (/[\p{Cc}/\\,{}]/u.test(text) || [...text].length > 200) return null;
  return {
    text,
    tag: tags(),
    silent_for: param("show") === "silent" ? silentSeconds() : null,
    tail_below: param("show") === "odd" ? ODD_TAIL : null,
    incident: param("show") === "incident" || null,
  };
}

export const isFiltered = () => !filters() || Boolean(queryOf(filters()));

/** How many match in all. Where that takes a look at every estimator, it is asked only after the page is shown. */
export async function countMatches({ items, next_cursor, matched, stored }, signal) {
  if (matched != null) return matched;
  if (!next_cursor && !param("after")) return items.length;
  if (!isFiltered() && stored != null) return stored;
  return (await request("estimators", { query: { ...filters(), count: true, limit: 1 }, signal })).matched;
}

/** The address of the group that has the same names and tags. Its pattern minds case, as every pattern does. */
export function groupLink() {
  const text = param("q")?.trim() ?? "";
  return link("group", { match: /[*?]/.test(text) ? text : text && `*${text}*`, tag: tags() });
}

/** A filtered page can come back short before the end, so this reads on until it is full. */
export async function readPage(signal, onProgress) {
  const query = filters() && { ...filters(), sort: param("sort") };
  const page = { items: [], next_cursor: query && (param("after") ?? "") };
  while (page.next_cursor !== null && page.items.length < PAGE_SIZE) {
    if ("stored" in page) onProgress(page);
    const limit = PAGE_SIZE - page.items.length;
    const part = await request("estimators", { query: { ...query, limit, cursor: page.next_cursor }, signal });
    Object.assign(page, part, { items: [...page.items, ...part.items] });
  }
  return page;
}
