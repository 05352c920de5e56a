// Bearer tokens: asked for when one is needed, and kept only once the service has accepted them.
//
// One is kept for reading and one for writing, so that giving either never loses the other.

const PURPOSES = ["read", "write"];
const keyOf = (purpose) => `bayesd ${purpose === "write" ? "write " : ""}token ${location.pathname}`;
const dialog = document.getElementById("token-dialog");
const button = document.getElementById("token");
const form = dialog.querySelector("form");
let asking = null;
/** Once the prompt has been closed, only the user's next action may bring it back, and not a request in the background. */
let isDeclined = false;
for (const type of ["click", "submit", "hashchange"])
  addEventListener(type, () => (isDeclined = false), { capture: true });

const kept = (purpose) => sessionStorage.getItem(keyOf(purpose)) ?? localStorage.getItem(keyOf(purpose));
export const token = (purpose = "read") => kept(purpose) ?? kept("read") ?? kept("write");

function forget(...purposes) {
  for (const key of purposes.map(keyOf)) for (const storage of [sessionStorage, localStorage]) storage.removeItem(key);
}

/** Keeps an offer that the service has accepted, and tells whatever had stopped for want of a token. */
export function keepToken(purpose, offer) {
  if (kept(purpose) === offer.token) return;
  forget(...(offer.replacesAll ? PURPOSES : [purpose]));
  (offer.isForDevice ? localStorage : sessionStorage).setItem(keyOf(purpose), offer.token);
  dispatchEvent(new Event("tokenchange"));
}

/** Resolves to an offer, `{token, isForDevice}`, or to null. Requests that are refused together share one prompt. */
export async function askForToken(complaint = "") {
  if (isDeclined) return null;
  asking ??= new Promise((resolve) => {
    form.reset();
    form.querySelector(".error").textContent = complaint;
    form.querySelector("[value=forget]").hidden = !token();
    dialog.returnValue = "";
    dialog.onclose = () => {
      asking = null;
      const offer = { token: form.token.value.trim(), isForDevice: form.remember.checked };
      if (dialog.returnValue === "forget") {
        forget(...PURPOSES);
        location.reload();
      }
      isDeclined = dialog.returnValue !== "use";
      form.reset();
      button.hidden = false;
      resolve(isDeclined ? null : offer);
    };
    dialog.showModal();
  });
  return asking;
}

/** A header holds bytes, and the service compares them with its token's UTF-8. */
export const authorization = (sent) =>
  sent ? { authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(sent))}` } : {};

/** `tryOut` makes a request with an offer. */
export function offerToken(tryOut) {
  button.hidden = !token();
  button.onclick = async () => {
    const offer = await askForToken();
    if (offer) tryOut({ ...offer, replacesAll: true });
  };
}
