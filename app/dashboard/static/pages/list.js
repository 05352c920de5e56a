// The list: one page of estimators at a time, however many the store holds.

import { Refusal } from "../api.js";
import { prefetchPlotly } from "../charts/plotly.js";
import { onReturn, report, reportRefusal } from "../connection.js";
import { arrange, h, legendItems, setText } from "../dom.js";
import { count } from "../format.js";
import { link, param, remember } from "../links.js";
import { follow } from "../live.js";
import { every, paced, signalsInTurn } from "../pace.js";
import { attention } from "./attention.js";
import { listFilters } from "./list-filters.js";
import { countMatches, groupLink, isFiltered, readPage, silentSeconds } from "./list-query.js";
import { listHead } from "./list-head.js";
import { listRow } from "./list-row.js";
import { welcome } from "./welcome.js";

const RELIST_MS = 3000;
/** A search of a large store is repeated only after this many times as long as it took. */
const RELIST_REST = 20;
const KEY = [
  ["solid", "belief", "Estimate, 95%"],
  ["band", "reading", "Next reading, 95%"],
  ["dot", "ink", "Last reading"],
];

export async function listPage(show, signal) {
  const picked = new Set();
  /** Those of the pages that led here. */
  let cursors = [param("after")].filter(Boolean);
  const changed = new Map();
  let rows = new Map();
  let shown = null;
  let nextCursor = null;
  let relistAt = Infinity;
  const nextLoad = signalsInTurn(signal);
  const nextStream = signalsInTurn(signal);

  const total = h("span.muted.total");
  const compare = h("a.button", { hidden: true });
  const group = h("a.button", "Pool and rank");
  const concerns = attention(signal);
  const filters = listFilters(signal, (changes) => {
    if (changes.silence) concerns.onSilence();
    turnTo([]);
  });
  const head = listHead(filters.change);
  const body = h("tbody");
  const status = h("p.nothing", { role: "status" });
  const previous = h("button", { type: "button", onclick: () => turnTo(cursors.slice(0, -1)) }, "Previous");
  const next = h("button", { type: "button", onclick: () => turnTo([...cursors, nextCursor]) }, "Next");
  const pager = h("div.row.push", previous, next);
  const listing = h("table.listing", head.element, body);
  const content = [
    concerns.element,
    h(
      "div.heading",
      h("h1", "Estimators"),
      total,
      h("div.row.push", compare, group, h("a.button.primary", { href: link("new") }, "New estimator")),
    ),
    filters.element,
    h("section.card.flush", listing, status),
    h("div.row", h("ul.legend.listing-key", legendItems(KEY)), pager),
  ];

  function onPick(name, isPicked) {
    picked[isPicked ? "add" : "delete"](name);
    compare.hidden = !picked.size;
    compare.href = link("compare", { names: [...picked].join(",") });
    setText(compare, `Compare ${picked.size}`);
  }

  function present({ items, stored, next_cursor }, isSearching) {
    const view = stored === 0 ? "welcome" : "list";
    if (view !== shown) show("Estimators", stored === 0 ? welcome() : content);
    shown = view;
    const before = [...rows.keys()].join();
    rows = new Map(
      items.map(({ name }) => [
        name,
        rows.get(name) ?? listRow(name, { picked, onPick, onTag: filters.addTag, isFiring: concerns.isFiring }),
      ]),
    );
    for (const summary of items) rows.get(summary.name).update(summary);
    showAges();
    arrange(
      body,
      [...rows.values()].map(({ element }) => element),
    );
    head.reflect();
    group.href = groupLink();
    group.hidden = rows.size < 2 || !(param("q") || param("tag"));
    say(isSearching ? "Searching…" : items.length ? "" : "No estimator matches.");
    nextCursor = next_cursor;
    previous.disabled = !param("after");
    next.disabled = isSearching || !nextCursor;
    pager.hidden = previous.disabled && next.disabled;
    if ([...rows.keys()].join() !== before) watch();
  }

  function say(text) {
    setText(status, text);
    status.hidden = !text;
    listing.hidden = !rows.size;
  }

  function showAges() {
    const seconds = silentSeconds();
    for (const row of rows.values()) row.showAge(seconds);
  }

  const applyChanges = paced(
    () => {
      for (const [name, summary] of changed) if (summary) rows.get(name)?.update(summary);
      if ([...changed.values()].includes(null) && relistAt < Infinity) relistAt = 0;
      changed.clear();
      showAges();
    },
    { pause: 500, signal },
  );

  function watch() {
    const stream = nextStream();
    if (!rows.size) return;
    follow([...rows.keys()], stream, (name, summary) => {
      changed.set(name, summary);
      applyChanges();
    });
  }

  /** A load that the user did not ask for shows no progress, and leaves the rows if it fails. */
  async function load(isAsked) {
    const current = nextLoad();
    const started = performance.now();
    const slow = setTimeout(() => isAsked && !current.aborted && present({ items: [] }, true), 400);
    relistAt = Infinity;
    try {
      if (isAsked) setText(total, "");
      const page = await readPage(current, (page) => isAsked && present(page, true));
      clearTimeout(slow);
      present(page);
      report(signal, null);
      showTotal(page, current, started);
    } catch (error) {
      if (current.aborted) return;
      if (!(error instanceof Refusal) || !shown) throw error;
      if (error.status !== 422) reportRefusal(signal, error);
      restFrom(performance.now());
      if (isAsked) {
        present({ items: [] });
        say(error.message);
      }
    } finally {
      clearTimeout(slow);
    }
  }

  function restFrom(started) {
    relistAt = performance.now() + Math.max(RELIST_MS, RELIST_REST * (performance.now() - started));
  }

  async function showTotal(page, current, started) {
    const matched = await countMatches(page, current).catch(() => null);
    if (current.aborted) return;
    const whole = isFiltered() && page.stored != null ? ` of ${count(page.stored)}` : "";
    setText(total, matched == null ? "" : `${count(matched)}${whole}`);
    restFrom(started);
  }

  function turnTo(trail) {
    cursors = trail;
    remember({ after: cursors.at(-1) });
    scrollTo(0, 0);
    load(true);
  }

  await load(true);
  concerns.start();
  prefetchPlotly();
  onReturn(signal, () => load(false));
  every(1000, signal, () => {
    showAges();
    if (performance.now() > relistAt) load(false);
  });
}
