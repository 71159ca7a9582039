/** @import { Archiver, Cluster, Status, ViewStatus } from "../live.js" */
/** @import { Screen } from "../main.js" */
import { session } from "../api.js";
import { LineChart } from "../lib/chart.js";
import { fill, h, patch } from "../lib/dom.js";
import { bytes, count, duration, number } from "../lib/format.js";
import { badge, card, nothing, notice, table } from "../lib/parts.js";
import { link } from "../links.js";
import { ids, online, status, writeRates } from "../live.js";
import { upkeep, viewState } from "../views/facts.js";

/** @returns {Screen} */
export function statusScreen() {
  const element = h("div", { class: "detail" });
  return {
    title: "Status",
    element,
    show(_, signal) {
      const [facts, top, lists] = [h("p", { class: "facts" }), h("div", { class: "stack" }), h("div", { class: "stack" })];
      const chart = new LineChart({ signal, fromZero: true });
      const head = h("header", {}, h("div", {}, h("h1", {}, "Status"), facts));
      fill(
        element,
        h(
          "div",
          { class: "pane centred" },
          head,
          top,
          card("Writes a second", h("small", {}, "while this page is open"), chart.element),
          lists,
        ),
      );
      const draw = () => {
        const now = status.latest;
        if (!now) return;
        const { version, uptime, cluster, views, archivers } = now;
        patch(
          facts,
          version && h("span", {}, `mqttdb ${version}`),
          uptime !== undefined && h("span", {}, `Up for ${duration(uptime * 1000)}`),
        );
        patch(
          top,
          online.latest === false && notice("bad", "The server cannot be reached. These are the last figures that it gave."),
          h("div", { class: "tiles" }, ...tiles(now)),
        );
        patch(lists, cluster && clusterCard(cluster), viewsCard(views), archivers && archiversCard(archivers));
        chart.show("Writes a second", writeRates);
      };
      status.follow(draw, signal);
      online.follow(draw, signal);
    },
  };
}

/** @type {(title: string, value: string, note: string, tone?: string) => HTMLElement} */
const tile = (title, value, note, tone = "") =>
  h("section", { class: `card tile ${tone}` }, h("h2", {}, title), h("b", {}, value), h("small", {}, note));

/** @param {Status} status */
function tiles({ rev, ready, broker, documents, bytes: size, commits, commitSeconds = 0, diskFree, log, cluster }) {
  const rate = writeRates.at(-1)?.value;
  const clients = broker?.embedded ? `${count(broker.clients ?? 0, "client")} on ` : "";
  const working = broker?.embedded ? "Listening" : cluster && cluster.leader !== cluster.node ? "Standing by" : "Connected";
  const state = ready ? working : broker?.embedded ? "Not ready" : "Disconnected";
  return [
    broker && tile(broker.embedded ? "Embedded broker" : "Outside broker", state, clients + broker.urls.join(", "), ready ? "good" : "bad"),
    tile("Documents", number(documents ?? ids.latest?.tree.root.size ?? 0), size === undefined ? "that you may read" : bytes(size)),
    tile(
      "Writes",
      rate === undefined ? "…" : `${number(Math.round(rate))}/s`,
      `${number(rev)} in all${commits ? `, ${duration((1000 * commitSeconds) / commits)} a commit` : ""}`,
    ),
    diskFree !== undefined &&
      tile("Free disk", bytes(diskFree), `The change log has ${bytes(log?.bytes ?? 0)}`, diskFree < 256 << 20 ? "bad" : ""),
  ];
}

/** @type {(texts: string[], numbers: string[]) => { title: string, numeric?: boolean }[]} */
const columns = (texts, numbers) => [...texts.map((title) => ({ title })), ...numbers.map((title) => ({ title, numeric: true }))];

/** @type {(state: HTMLElement, detail: string | undefined) => HTMLElement} */
const explained = (state, detail) => h("div", { class: "explained" }, state, detail && h("small", {}, detail));

/** @param {ViewStatus[]} views */
function viewsCard(views) {
  const rows = views.map((view) => [
    h("a", { href: link("views", view.id) }, view.id),
    explained(viewState({ ...view, lag: 0 }), view.error?.message),
    !view.building && upkeep(view),
    number(view.lag),
    !view.building && duration(view.buildMs),
    bytes(view.bytes),
  ]);
  const none = nothing("No views yet. ", session.admin && h("a", { href: link("views", "", "new") }, "Write one"));
  return card("Views", null, rows.length ? table(columns(["View", "State", "Upkeep"], ["Lag", "Build time", "Size"]), rows) : none);
}

/** @param {Archiver[]} archivers */
function archiversCard(archivers) {
  const rows = archivers.map(({ name, state, lastError, lag, archived, skipped, dead }) => [
    name,
    explained(
      state === "ok" ? badge("good", "Running") : state === "retrying" ? badge("warn", "Retrying") : badge("bad", "Stopped"),
      lastError && `Last error: ${lastError}`,
    ),
    number(lag),
    number(archived),
    number(skipped),
    dead ? badge("bad", number(dead)) : "0",
  ]);
  const none = nothing(
    "No archivers. Start with ",
    h("code", {}, "--archive-dir"),
    " or ",
    h("code", {}, "--config"),
    " to keep every change in files or InfluxDB.",
  );
  return card(
    "Archivers",
    null,
    rows.length ? table(columns(["Archiver", "State"], ["Lag", "Archived", "Skipped", "Dead letters"]), rows) : none,
  );
}

/** @param {Cluster} cluster */
function clusterCard({ node, leader, quorum, nodes, bytes: used = 0, quota }) {
  const rows = (nodes ?? []).map(({ name, leader, rev, lag }) => [
    h("span", {}, name, name === node && h("small", {}, " (this node)")),
    leader ? badge("good", "Leader") : badge("plain", "Follower"),
    number(rev),
    number(lag),
  ]);
  const trouble = quorum === false ? "No quorum" : !leader && "No leader";
  const aside = trouble ? badge("bad", trouble) : h("small", {}, quota ? `etcd holds ${bytes(used)} of ${bytes(quota)}` : "");
  return card("Cluster", aside, table(columns(["Node", "Role"], ["Revision", "Lag"]), rows));
}
