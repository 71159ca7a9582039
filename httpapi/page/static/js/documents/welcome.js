// What shows while no document is open.
import { ask, session } from "../api.js";
import { fill, h, patch } from "../lib/dom.js";
import { button, card } from "../lib/parts.js";
import { ids, status } from "../live.js";

const examples = {
  "example/kitchen/lamp": { type: "light", room: "kitchen", on: true, watts: 9 },
  "example/kitchen/fridge": { type: "plug", room: "kitchen", on: true, watts: 85 },
  "example/kitchen/climate": { type: "sensor", room: "kitchen", celsius: 21.5, battery: 80 },
  "example/office/lamp": { type: "light", room: "office", on: false, watts: 0 },
  "example/office/desk": { type: "plug", room: "office", on: true, watts: 140 },
  "example/office/climate": { type: "sensor", room: "office", celsius: 19, battery: 12 },
};

/** @type {(create: () => unknown, signal: AbortSignal) => HTMLElement} */
export function welcome(create, signal) {
  const element = h("div", { class: "pane narrow" });
  /** @type {boolean | undefined} */
  let wasEmpty;
  ids.follow(({ tree }) => {
    const empty = tree.root.size === 0;
    if (empty !== wasEmpty) fill(element, ...(empty ? firstSteps(create, signal) : hints()));
    wasEmpty = empty;
  }, signal);
  return element;
}

/** @type {(create: () => unknown, signal: AbortSignal) => HTMLElement[]} */
function firstSteps(create, signal) {
  const addExamples = () => ask({ op: "batch", ops: Object.entries(examples).map(([id, doc]) => ({ op: "set", id, doc, ifRev: -1 })) });
  const mqtt = h("pre", { tabindex: 0 });
  status.follow(({ broker }) => patch(mqtt, mqttCommand(broker?.urls ?? [])), signal);
  const login = session.user ? ` -u ${quote(session.user)}` : "";
  const http = `curl${login} -X PUT ${quote(new URL("api/docs/kitchen/lamp", location.href).href)} \\\n  -d '{"on":true}'`;
  return [
    h("h1", {}, session.admin ? "Your database is ready" : "There is nothing here that you may read"),
    h(
      "p",
      { class: "lead" },
      "It keeps JSON documents under ids such as ",
      h("code", {}, "kitchen/lamp"),
      ". Write one from anywhere, and it shows up here at once.",
    ),
    h(
      "div",
      { class: "actions" },
      button("Create a document", create, "primary"),
      session.admin && button("Add example documents", addExamples),
    ),
    card("Over MQTT", null, mqtt),
    card("Over HTTP", null, h("pre", { tabindex: 0 }, http)),
  ];
}

/** @param {string} text */
const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** @param {string[]} urls of the broker */
function mqttCommand(urls) {
  const [, host, port] = urls.join(" ").match(/mqtt:\/\/\[?(\S*?)\]?:(\d+)\b(?![:\]])/) ?? ["", "BROKER", "1883"];
  const reachable = ["", "0.0.0.0", "::"].includes(host) ? location.hostname : host;
  const login = session.user ? ` -u ${quote(session.user)} -P PASSWORD` : "";
  return `mosquitto_pub -h ${reachable} -p ${port}${login} \\\n  -t ${quote(`${session.database}/set/kitchen/lamp`)} -m '{"on":true}'`;
}

function hints() {
  /** @type {(term: HTMLElement[], meaning: string) => HTMLElement[]} */
  const row = (term, meaning) => [h("dt", {}, ...term), h("dd", {}, meaning)];
  const keys = (/** @type {string[]} */ ...names) => names.map((name) => h("kbd", {}, name));
  const search = (/** @type {string} */ text) => [h("code", {}, text)];
  return [
    h("h1", {}, "Choose a document"),
    h("p", { class: "lead" }, "The tree is live: a dot lights up beside each document as it is written."),
    card(
      "Search",
      null,
      h(
        "dl",
        {},
        ...row(search("lamp"), "Ids that contain this text"),
        ...row(search("home/+/lamp"), "+ stands for one level"),
        ...row(search("home/#"), "# stands for all that follow"),
      ),
    ),
    card(
      "Keys",
      null,
      h(
        "dl",
        {},
        ...row(keys("/"), "Search"),
        ...row(keys("↑", "↓", "←", "→"), "Move in the tree"),
        ...row(keys("Enter"), "Open"),
        ...row(keys("Ctrl", "S"), "Save"),
      ),
    ),
  ];
}
