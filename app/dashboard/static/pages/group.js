// A group of estimators: what they say together, and which stand out.

import { Refusal, request } from "../api.js";
import { poll } from "../connection.js";
import { fillIfChanged, h, setOptions } from "../dom.js";
import { capital } from "../format.js";
import { field, input } from "../forms/form.js";
import { inFormWords } from "../forms/refusals.js";
import { currentPlace, param, remember } from "../links.js";
import { DIRECTIONS } from "../wording.js";
import { poolTable, rankTable } from "./group-tables.js";

const RANKED = 50;
/** A large group takes seconds to read. */
const PATIENCE_MS = 60_000;

export function groupPage(show, signal) {
  const all = (key) => currentPlace().params.getAll(key);
  const match = input({ "data-key": "match", placeholder: "such as sales.*", value: param("match") });
  const tag = input({ "data-key": "tag", placeholder: "key:value", value: all("tag").join(", ") });
  const by = input({ "data-key": "by", placeholder: "a tag's key", value: all("by").join(", ") });
  const best = setOptions(h("select"), DIRECTIONS, param("best"));
  const controls = h(
    "form.card.fields",
    field("Names that match", match),
    field("With the tags", tag),
    field("Pool by", by),
    field("Best is", best),
  );
  const [pool, ranking] = [0, 1].map(() => h("div.scroller", { tabindex: 0 }));

  /** A group that cannot be pooled may still be ranked, and the reverse. */
  async function answer(element, path, query, draw) {
    const asked = location.hash;
    const found = await request(path, { query, signal }).catch((error) => {
      if (!(error instanceof Refusal) || ![404, 413, 422].includes(error.status)) throw error;
      return `${capital(inFormWords(error.message, controls))}.`;
    });
    if (asked !== location.hash) return;
    fillIfChanged(element, found, () => (typeof found === "string" ? h("p.nothing", found) : draw(found)));
  }

  function say(text) {
    for (const element of [pool, ranking]) fillIfChanged(element, text, () => h("p.nothing", text));
  }

  async function load() {
    const members = { match: param("match"), tag: all("tag") };
    if (!members.match && !members.tag.length) return say("Choose a group, by a pattern of names or by a tag.");
    await Promise.all([
      answer(pool, "pool", { ...members, by: all("by") }, poolTable),
      answer(ranking, "rank", { ...members, best: best.value, limit: RANKED }, rankTable),
    ]);
  }

  const refresh = poll(signal, load, { patience: PATIENCE_MS });
  // Commas part tags only before a key, since a tag's value may hold one.
  const parts = ({ value }, gap) => value.split(gap).map((part) => part.trim());
  controls.onchange = () => {
    remember({ match: match.value.trim(), tag: parts(tag, /,(?=[^,:]+:)/), by: parts(by, ","), best: best.value });
    say("Reading…");
    refresh();
  };
  show(
    "Group",
    h("h1", "Group"),
    controls,
    h("section.card.flush", h("h2", "Pool: all their rows together"), pool),
    h("section.card.flush", h("h2", "Ranking"), ranking),
  );
  say("Reading…");
  refresh();
}
