// One stream of summaries for the page. It is read with fetch, since EventSource cannot send a token.

import { Refusal, respond } from "./api.js";
import { PATIENCE_MS, report, reportRefusal } from "./connection.js";
import { queryOf } from "./links.js";
import { signalsInTurn, sleep } from "./pace.js";

/** A stream that is quiet for this long has died unnoticed. */
const DEAD_MS = 20_000;
const LONGEST_RETRY_MS = 5000;
/** Proxies commonly refuse a request line of over 8 kB. */
const LONGEST_QUERY = 6000;

/** Calls `onChange(name, summary)`, with null for one that is gone, until `signal` aborts. A hidden tab holds no stream. */
export function follow(names, signal, onChange) {
  const nextShowing = signalsInTurn(signal);
  const restart = () => {
    const showing = nextShowing();
    if (!document.hidden) keepReading(fitting(names), showing, onChange);
  };
  if (signal.aborted) return;
  document.addEventListener("visibilitychange", restart, { signal });
  addEventListener("tokenchange", restart, { signal });
  restart();
}

/** As many of the names as fit in a URL. Pages with more also read them all again from time to time. */
function fitting(names) {
  let length = 0;
  return names.filter((name) => (length += queryOf({ name }).length) <= LONGEST_QUERY);
}

async function keepReading(names, signal, onChange) {
  for (let wait = 500; !signal.aborted; wait = Math.min(2 * wait, LONGEST_RETRY_MS)) {
    try {
      await readStream(names, signal, onChange, () => (wait = 500));
      report(signal, "lost");
    } catch (error) {
      reportRefusal(signal, error instanceof Refusal ? error : {});
      if ([401, 403].includes(error.status)) return;
    }
    await sleep(wait);
  }
}

/** The service pings only after a whole look at the store. So a ping shows that the page is live, and who is absent. */
async function readStream(names, signal, onChange, onLive) {
  const dead = new AbortController();
  const unheardOf = new Set(names);
  let timers = [];
  const expectMore = () => {
    timers.forEach(clearTimeout);
    timers = [setTimeout(() => report(signal, "waiting"), PATIENCE_MS), setTimeout(() => dead.abort(), DEAD_MS)];
  };
  try {
    expectMore();
    const query = { names: names.join(",") };
    const response = await respond("events", { query, signal: AbortSignal.any([signal, dead.signal]) });
    for await (const { event, data, isPing } of events(response)) {
      expectMore();
      const parsed = data && JSON.parse(data);
      if (event === "error") throw new Refusal(parsed.status, parsed.detail);
      if (parsed) {
        unheardOf.delete(parsed.name);
        onChange(parsed.name, event === "deleted" ? null : parsed);
      } else if (isPing) {
        for (const name of unheardOf) onChange(name, null);
        unheardOf.clear();
        report(signal, "live");
        onLive();
      }
    }
  } finally {
    timers.forEach(clearTimeout);
  }
}

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      const field = (name) =>
        block
          .split("\n")
          .find((line) => line.startsWith(`${name}: `))
          ?.slice(name.length + 2);
      yield { event: field("event"), data: field("data"), isPing: block === ": ping" };
    }
  }
}
