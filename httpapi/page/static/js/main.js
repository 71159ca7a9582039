/** @import { Route } from "./links.js" */
import { logOut, session, startSession } from "./api.js";
import { documentsScreen } from "./documents/screen.js";
import { fill, h, patch, set } from "./lib/dom.js";
import { badge, button, messageOf, notice, toasts } from "./lib/parts.js";
import { currentRoute, link } from "./links.js";
import { goLive, online, status } from "./live.js";
import { statusScreen } from "./status/screen.js";
import { viewsScreen } from "./views/screen.js";

/**
 * @typedef {object} Screen
 * @property {string} title
 * @property {HTMLElement} element
 * @property {(route: Route, signal: AbortSignal) => void} show signal ends when the route changes
 */

function start() {
  /** @type {Record<string, Screen>} */
  const screens = { docs: documentsScreen(), views: viewsScreen(), status: statusScreen() };
  const tabs = Object.entries(screens).map(([section, { title }]) => h("a", { href: link(section), "data-section": section }, title));
  fill(document.body, topBar(tabs), h("main", {}, ...Object.values(screens).map((screen) => screen.element)), toasts);

  let visit = new AbortController();
  const navigate = () => {
    const route = currentRoute();
    visit.abort();
    visit = new AbortController();
    for (const [section, { element }] of Object.entries(screens)) element.hidden = section !== route.section;
    for (const tab of tabs) set(tab, { "aria-current": tab.dataset.section === route.section && "page" });
    document.title = `${route.id || screens[route.section].title} · ${session.database} · mqttdb`;
    screens[route.section].show(route, visit.signal);
  };
  addEventListener("hashchange", navigate);
  navigate();
}

/** @param {HTMLElement[]} tabs */
function topBar(tabs) {
  const state = h("span", { role: "status" });
  const showState = () => {
    if (!online.latest) patch(state, badge("bad", "Offline"));
    else patch(state, status.latest?.ready === false ? badge("warn", "Not ready") : badge("good", "Live"));
  };
  online.follow(showState);
  status.follow(() => online.latest && showState());
  return h(
    "header",
    { class: "top-bar" },
    h(
      "span",
      { class: "brand" },
      h("img", { src: "icon.svg", alt: "" }),
      h("b", {}, "mqttdb"),
      h("code", { title: "The name of this database" }, session.database),
    ),
    h("nav", { class: "tabs", "aria-label": "Screens" }, ...tabs),
    h(
      "span",
      { class: "account" },
      state,
      session.user && h("span", { class: "user" }, session.user),
      session.user && button("Log out", logOut),
    ),
  );
}

try {
  await startSession();
  goLive();
  start();
} catch (error) {
  fill(
    document.body,
    h(
      "div",
      { class: "pane narrow" },
      notice(
        "bad",
        messageOf(error),
        h(
          "div",
          { class: "actions" },
          button("Try again", () => location.reload()),
        ),
      ),
    ),
  );
}
