/** @import { Screen } from "../main.js" */
import { session } from "../api.js";
import { fill, h, icon, patch } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { badge, nothing } from "../lib/parts.js";
import { link } from "../links.js";
import { status } from "../live.js";
import { ViewPane } from "./pane.js";

/** @returns {Screen} */
export function viewsScreen() {
  const list = h("nav", { class: "list", "aria-label": "Views" });
  const summary = h("p", { class: "summary" });
  const add =
    session.admin && h("div", { class: "tools" }, h("a", { class: "button", href: link("views", "", "new") }, icon("plus"), "New view"));
  const detail = h("div", { class: "detail" });
  const element = h("div", { class: "split slim" }, h("aside", { "aria-label": "All views" }, add, list, summary), detail);
  return {
    title: "Views",
    element,
    show({ id, flag }, signal) {
      element.classList.toggle("opened", Boolean(id || flag));
      fill(detail, id || session.admin ? new ViewPane(id, signal).element : nothing("Choose a view."));
      status.follow(({ views }) => {
        const rows = views.map((view) =>
          h(
            "a",
            { href: link("views", view.id), "aria-current": view.id === id && "page" },
            h("span", { class: "name" }, view.id),
            view.error && badge("bad", "Failing"),
          ),
        );
        patch(list, ...rows, !rows.length && nothing("No views yet"));
        patch(summary, count(views.length, "view"));
      }, signal);
    },
  };
}
