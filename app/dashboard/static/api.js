// Requests to the service, by relative URL.

import { queryOf } from "./links.js";
import { askForToken, authorization, keepToken, token } from "./token.js";

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

let clockAhead = 0;
let catalogue = null;

/** Seconds since a time on the service's clock, which need not agree with this device's. */
export const secondsSince = (time) => Math.max((Date.now() + clockAhead - Date.parse(time)) / 1000, 0);

/** Whether the service or its store is away, which the header shows, rather than the request at fault. */
export const isOutage = (error) => error instanceof Refusal && [0, 502, 503, 504].includes(error.status);

export const namedPath = (collection, name) => `${collection}/${encodeURIComponent(name)}`;
export const estimatorPath = (name, action) => `${namedPath("estimators", name)}${action ? `/${action}` : ""}`;

/**
 * The response to a request under /v1, after asking for a token if need be, unless it `isQuiet`. Throws a `Refusal`.
 * An `offer` is a token that the user has typed, which is kept if the service accepts it.
 */
export async function respond(path, { method = "GET", query = {}, json, body, headers, signal, isQuiet, offer } = {}) {
  const search = queryOf(query);
  const purpose = method === "GET" || path.endsWith("/predict") ? "read" : "write";
  for (;;) {
    const sent = offer?.token ?? token(purpose);
    const response = await fetch(`v1/${path}${search && "?"}${search}`, {
      method,
      signal,
      cache: "no-store",
      body: json === undefined ? body : JSON.stringify(json),
      headers: {
        ...(json !== undefined && { "content-type": "application/json" }),
        ...headers,
        ...authorization(sent),
      },
    }).catch((error) => {
      throw signal?.aborted ? error : new Refusal(0, "The service does not answer.");
    });
    // The header counts whole seconds and lags a little, so a small difference is no sign of a wrong clock.
    const ahead = Date.parse(response.headers.get("date")) - Date.now();
    clockAhead = Math.abs(ahead) > 5000 ? ahead : 0;
    const isAboutToken = response.status === 401 || (response.status === 403 && sent);
    if (offer && !isAboutToken) keepToken(purpose, offer);
    if (response.ok) return response;
    const { detail = `The service answered with status ${response.status}.` } = await response.json().catch(() => ({}));
    const complaint = response.status === 403 ? detail : sent ? "That token was not accepted." : "";
    if (isAboutToken && !offer && sent !== token(purpose)) continue;
    const next = isAboutToken && !isQuiet && (await askForToken(complaint));
    if (!next) throw new Refusal(response.status, detail);
    offer = { ...offer, ...next };
  }
}

export async function request(path, options) {
  const response = await respond(path, options);
  if (response.status === 204) return null;
  return response.json().catch((error) => {
    throw options?.signal?.aborted ? error : new Refusal(0, "The service's answer was cut short.");
  });
}

/** Creates an estimator, a template or a rule, and never changes one that exists. */
export async function createNamed(collection, name, json) {
  // A URL cannot carry these as a name, so the service could not say what is wrong.
  if (/^\.{0,2}$/.test(name)) throw new Error("Name: it cannot be blank, or only one or two dots.");
  const headers = { "if-none-match": "*" };
  await respond(namedPath(collection, name), { method: "PUT", json, headers }).catch((error) => {
    throw error.status === 412 ? new Error("Name: that name is taken. Nothing was changed; choose another.") : error;
  });
}

/** The description of every kind, by its name. */
export async function kinds() {
  return (catalogue ??= new Map((await request("kinds")).map((kind) => [kind.kind, kind])));
}
