// Shows the page that the address names. Each gets a signal that aborts when the user leaves it.

import { Refusal, request } from "./api.js";
import { fill, h } from "./dom.js";
import { currentPlace } from "./links.js";
import { signalsInTurn } from "./pace.js";
import { comparePage } from "./pages/compare.js";
import { createPage, createTemplatePage } from "./pages/create.js";
import { estimatorPage } from "./pages/estimator.js";
import { groupPage } from "./pages/group.js";
import { listPage } from "./pages/list.js";
import { rejectsPage } from "./pages/rejects.js";
import { rulesPage } from "./pages/rules.js";
import { templatesPage } from "./pages/templates.js";
import { offerThemes } from "./theme.js";
import { offerToken } from "./token.js";

const PAGES = new Map([
  ["", listPage],
  ["estimator", estimatorPage],
  ["compare", comparePage],
  ["new", createPage],
  ["rejects", rejectsPage],
  ["alerts", rulesPage],
  ["group", groupPage],
  ["templates", templatesPage],
  ["new-template", createTemplatePage],
]);
/** The link in the header that stands for a page with none of its own. */
const SECTIONS = new Map(Object.entries({ estimator: "", new: "", "new-template": "templates" }));
const main = document.querySelector("main");
const nextVisit = signalsInTurn();

async function open() {
  const signal = nextVisit();
  const { page } = currentPlace();
  const section = SECTIONS.get(page) ?? page;
  for (const anchor of document.querySelectorAll(".top nav a")) {
    anchor.ariaCurrent = anchor.hash === `#/${section}` ? "page" : null;
  }
  const show = (title, ...content) => {
    if (signal.aborted) return;
    document.title = `${title} · bayesd`;
    fill(main, content);
  };
  fill(main);
  try {
    if (!PAGES.has(page)) throw new Refusal(404, "The dashboard has no such page.");
    await PAGES.get(page)(show, signal);
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof Refusal)) reportError(error);
    addEventListener("tokenchange", open, { signal });
    const title = error.status === 404 ? "Not found" : "This page cannot be shown";
    const again = h("button", { onclick: open }, "Try again");
    const ways = h("div.row", again, h("a.button", { href: "#/" }, "All estimators"));
    show(title, h("section.card.welcome.stack", h("h1", title), h("p.muted", { role: "alert" }, error.message), ways));
  }
}

addEventListener("hashchange", () => {
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
  open();
});
offerThemes();
offerToken((offer) => request("kinds", { offer }).then(open, () => {}));
open();
