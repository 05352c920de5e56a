// Whether what the page shows is up to date. Each stream and poll reports for itself, and the worst is shown.

import { Refusal } from "./api.js";
import { setText } from "./dom.js";
import { localTime } from "./format.js";
import { every, paced } from "./pace.js";

/** From the worst to the best. */
const STATES = { token: "Needs a token", lost: "Reconnecting", waiting: "Not answering", live: "Live" };
/** The service pings every 2 s, and gives up on its store after 3. */
export const PATIENCE_MS = 5000;
const indicator = document.getElementById("connection");
const banner = document.getElementById("stale");
const reports = new Map();
let liveAt = null;

function showWorst() {
  const all = [...reports.values()];
  const worst = Object.keys(STATES).flatMap((state) => all.filter((each) => each.state === state))[0];
  const isStale = Boolean(worst) && worst.state !== "live";
  if (!isStale) liveAt = Date.now();
  setText(indicator, STATES[worst?.state] ?? "");
  indicator.classList.toggle("live", worst?.state === "live");
  document.body.classList.toggle("stale", isStale);
  const since = liveAt ? ` since ${localTime(liveAt).slice(11, 19)}` : "";
  setText(banner, isStale ? `This page has not been updated${since}. ${worst.reason}` : "");
}

/** Holds until the next report with the same signal, or until that aborts. A null state claims nothing. */
export function report(signal, state, reason = "The service does not answer.") {
  if (signal.aborted) return;
  if (!reports.has(signal)) signal.addEventListener("abort", () => reports.delete(signal) && showWorst());
  reports.set(signal, { state, reason: /[.]$/.test(reason) ? reason : `Cause: ${reason}.` });
  showWorst();
}

export const reportRefusal = (signal, { status, message }) =>
  report(signal, [401, 403].includes(status) ? "token" : "lost", message);

/** Calls `action` when the tab comes back into view, or a new token is accepted. */
export function onReturn(signal, action) {
  document.addEventListener("visibilitychange", () => document.hidden || action(), { signal });
  addEventListener("tokenchange", action, { signal });
}

/**
 * Repeats `load`, less often the longer it takes. The function returned runs it now.
 * Unless it `vouches` for the whole page, it reports only its failures.
 */
export function poll(signal, load, { pause = 3000, patience = PATIENCE_MS, vouches = true } = {}) {
  async function attempt() {
    const slow = setTimeout(() => report(signal, "waiting"), patience);
    try {
      await load();
      report(signal, vouches ? "live" : null);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      reportRefusal(signal, error);
      return false;
    } finally {
      clearTimeout(slow);
    }
  }
  const soon = paced(attempt, { pause, restRatio: 10, longestPause: 60_000, signal });
  every(1000, signal, soon);
  onReturn(signal, () => soon(true));
  return () => soon(true);
}
