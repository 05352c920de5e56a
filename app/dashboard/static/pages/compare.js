// Which of several estimators is best, live.

import { Refusal, estimatorPath, isOutage, kinds, request } from "../api.js";
import { lifts, posteriors } from "../charts/arms.js";
import { board } from "../charts/board.js";
import { fillWithChips, h, setText } from "../dom.js";
import { capital } from "../format.js";
import { inFormWords } from "../forms/refusals.js";
import { param, remember } from "../links.js";
import { follow } from "../live.js";
import { every, signalsInTurn } from "../pace.js";
import { isShare } from "../quantities.js";
import { armPicker, names } from "./arm-picker.js";
import { armsTable } from "./arms-table.js";
import { compareSettings } from "./compare-settings.js";

const REFRESH_MS = 15_000;

export async function comparePage(show, signal) {
  const settings = compareSettings(await kinds(), () => charts.redraw(true));
  const nextStream = signalsInTurn(signal);
  const chips = h("div.row");
  const picker = armPicker(signal, change);
  const message = h("p.card.decision.muted", { role: "status" }, "Reading…");
  const arms = armsTable();
  let summaries = new Map();

  async function compare() {
    if (names().length < 2) throw new Error("Add two or more estimators of one kind, or tick them in the list.");
    // The first arm gives the default quantity, and the stream may not have brought it yet.
    const [first] = names();
    const own = summaries.get(first) ?? (await request(estimatorPath(first), { signal }));
    const known = [own, ...names().flatMap((name) => summaries.get(name) ?? [])];
    settings.offer(known);
    // Asked for no quantity, the service says that the kinds differ, and not that one of them lacks it.
    const given = param("of") || known.every(({ kind }) => kind === own.kind) ? settings.quantity() : {};
    return { given, comparison: await request("compare", { query: { ...given, ...settings.question() }, signal }) };
  }

  const charts = board(signal, async () => {
    const { given, comparison } = await compare().catch((error) => {
      if (signal.aborted || (isOutage(error) && !results.hidden) || error instanceof TypeError) throw error;
      setText(
        message,
        error instanceof Refusal ? inFormWords(error.message, settings.element) : capital(error.message),
      );
      return {};
    });
    message.hidden = Boolean(comparison);
    results.hidden = arms.verdict.hidden = !comparison;
    if (!comparison) return { pictures: [] };
    const areShares = isShare(comparison.of);
    arms.update(comparison, areShares);
    const curveOf = (name) => request(estimatorPath(name, "curve"), { query: { ...given, of: comparison.of }, signal });
    return { pictures: [posteriors, lifts], context: { comparison, curveOf, isShare: areShares } };
  });
  const results = h("div.stack", { hidden: true }, charts.element, arms.elements);

  function change(current) {
    remember({ names: current.join(",") });
    fillWithChips(chips, current, (left) => {
      picker.querySelector("input").focus();
      change(left);
    });
    settings.reflect();
    summaries = new Map();
    const stream = nextStream();
    charts.redraw(true);
    if (!current.length) return;
    follow(current, stream, (name, summary) => {
      summaries.set(name, summary);
      charts.redraw();
    });
  }

  const controls = h("section.card.stack", h("div.row.choice", chips, picker), settings.element);
  show("Compare", h("h1", "Compare"), message, arms.verdict, controls, results);
  change(names());
  every(REFRESH_MS, signal, () => charts.redraw());
}
