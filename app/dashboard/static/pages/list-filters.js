// The list's search box and filters, which live in the address.

import { fillWithChips, h, setOptions } from "../dom.js";
import { duration } from "../format.js";
import { input } from "../forms/form.js";
import { param, remember } from "../links.js";
import { SILENCES, SORTS, silentSeconds, tags } from "./list-query.js";

const TYPING_MS = 150;
const SHOWS = [
  ["", "All"],
  ["incident", "Incident"],
  ["odd", "Odd"],
  ["silent", "Silent"],
];

export function listFilters(signal, onChange) {
  let typing;
  signal.addEventListener("abort", () => clearTimeout(typing));
  const search = input({
    type: "search",
    "aria-label": "Search names",
    placeholder: "Search names, or temp.*",
    value: param("q"),
  });
  search.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => change({ q: search.value }), TYPING_MS);
  };
  const tag = input({
    "aria-label": "Filter by tag",
    placeholder: "Tag, as key:value",
    pattern: "[^:]+:.*",
    title: "key:value",
    required: true,
  });
  const onsubmit = (event) => {
    event.preventDefault();
    addTag(tag.value.trim());
    tag.value = "";
  };
  const shows = SHOWS.map(([value, label]) =>
    h("button", { type: "button", value, onclick: () => change({ show: value }) }, label),
  );
  const silence = h("select", { "aria-label": "Silent after", onchange: () => change({ silence: silence.value }) });
  setOptions(
    silence,
    SILENCES.map((seconds) => [seconds, `Silent after ${duration(seconds)}`]),
    silentSeconds(),
  );
  const order = setOptions(
    h("select", { "aria-label": "Sort by", onchange: () => change({ sort: order.value }) }),
    SORTS.map(([value, label]) => [value, `Sort: ${label}`]),
  );
  const chips = h("div.row");

  function change(changes) {
    remember({ ...changes, after: null });
    reflect();
    onChange(changes);
  }

  function reflect() {
    order.value = param("sort") ?? "";
    for (const button of shows) button.ariaPressed = String(button.value === (param("show") ?? ""));
    fillWithChips(chips, tags(), (left) => {
      tag.focus();
      change({ tag: left });
    });
  }

  const addTag = (text) => change({ tag: [...new Set([...tags(), text])] });
  reflect();
  const group = h("div.segments", { role: "group", "aria-label": "Show" }, shows);
  return {
    element: h(
      "div.row.filters",
      { role: "search" },
      search,
      h("form", { onsubmit }, tag),
      chips,
      group,
      silence,
      order,
    ),
    addTag,
    change,
  };
}
