// Asking before something that cannot be undone.

import { h } from "./dom.js";

/** Resolves to whether the user chose `verb`. Cancel has the focus, so that a stray Enter does no harm. */
export function confirmed(question, consequence, verb) {
  const buttons = [h("button", { autofocus: true, value: "" }, "Cancel"), h("button.danger", { value: "yes" }, verb)];
  const content = [h("h2", question), h("p.muted", consequence), h("div.row", buttons)];
  const dialog = h("dialog", { "aria-label": question }, h("form.stack", { method: "dialog" }, content));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}
