// Keeping live pages light on the browser and on the service.

const FAILURE_MS = 400;

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * A function that asks for `work` to be run. Runs never overlap, and the last request is never dropped. After each
 * comes a rest of `pause` ms, or `restRatio` times the run if that is longer. `soon(true)` cuts the rest short.
 * An outage must not pass for costly work: the quicker of the last two runs counts, and one that gives `false`
 * counts as brief.
 */
export function paced(work, { pause, restRatio = 4, longestPause = 15_000, signal }) {
  let isWanted = false;
  let isUrgent = false;
  let isRunning = false;
  let wake = () => {};
  let before = Infinity;

  async function run() {
    isRunning = true;
    while (isWanted && !signal.aborted) {
      isWanted = isUrgent = false;
      const started = performance.now();
      const outcome = await Promise.resolve()
        .then(work)
        .catch((error) => signal.aborted || reportError(error));
      const took = Math.min(performance.now() - started, outcome === false ? FAILURE_MS : Infinity);
      const rest = Math.min(Math.max(pause, restRatio * Math.min(took, before)), longestPause);
      before = took;
      if (!isUrgent) await Promise.race([sleep(rest), new Promise((resolve) => (wake = resolve))]);
    }
    isRunning = false;
  }

  return function soon(urgently = false) {
    isWanted = true;
    isUrgent ||= urgently;
    if (urgently) wake();
    if (!isRunning) run();
  };
}

/** A function that gives a new signal, and aborts the one that it gave before. All abort with any of `parents`. */
export function signalsInTurn(...parents) {
  let latest;
  return () => {
    latest?.abort();
    latest = new AbortController();
    return AbortSignal.any([...parents, latest.signal]);
  };
}

/** Calls `action` again and again while the tab is in view. */
export function every(milliseconds, signal, action) {
  const timer = setInterval(() => document.hidden || action(), milliseconds);
  signal.addEventListener("abort", () => clearInterval(timer));
}
