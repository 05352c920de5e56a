// Loading files that were dropped anywhere on the page, or chosen. They take their turns in the order given.

import { card, fill, h, setText } from "../dom.js";
import { signalsInTurn } from "../pace.js";
import { fileForm } from "./file.js";

/** `refresh` reads the summary again, since one file can settle the columns that the next must have. */
export function uploadForm(name, signal, refresh) {
  const picker = h("input.unseen", { type: "file", multiple: true, onchange: () => take(picker.files) });
  const zone = h("label.drop", picker, "Drop CSV, Excel, Parquet or JSON files here, or choose some");
  const [outcomes, work, waiting] = [h("div.stack", { role: "alert" }), h("div.stack"), h("p.muted.small")];
  const element = card("Load a file", zone, outcomes, work, waiting);
  const nextFile = signalsInTurn(signal);
  const queue = [];
  let current;

  function take(files) {
    if (!files.length) return;
    const isIdle = !queue.length;
    queue.push(...files);
    picker.value = "";
    if (isIdle) {
      fill(outcomes);
      openFirst();
    }
    listWaiting();
    element.scrollIntoView({ block: "nearest" });
  }

  function openFirst() {
    const signal = nextFile();
    fill(work, queue[0] && fileForm(name, queue[0], { current: () => current, signal, onEnd }));
  }

  function listWaiting() {
    const names = queue.slice(1).map((file) => file.name);
    setText(waiting, names.length ? `Next: ${names.join(", ")}` : "");
  }

  async function onEnd(outcome) {
    if (outcome) outcomes.append(h("div.outcome", h("strong", queue[0].name), outcome));
    fill(work);
    picker.focus({ preventScroll: true });
    if (outcome) await refresh();
    queue.shift();
    openFirst();
    listWaiting();
  }

  const onFiles = (type, action) =>
    addEventListener(
      type,
      (event) => {
        if (!event.dataTransfer.types.includes("Files")) return;
        event.preventDefault();
        zone.classList.toggle("over", type === "dragover");
        action?.(event.dataTransfer.files);
      },
      { signal },
    );
  onFiles("dragover");
  onFiles("dragleave");
  onFiles("drop", take);
  return { element, update: (summary, traits) => (current = { summary, traits }) };
}
