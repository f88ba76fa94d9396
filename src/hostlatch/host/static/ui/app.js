// Switches between the views, and keeps asking whether the Host is there.

import { call } from "../hostlatch.js";
import { credentialsView } from "./credentials.js";
import { el, empty } from "./dom.js";
import { modelsView } from "./models.js";
import { sessionsView } from "./sessions.js";
import { settingsView } from "./settings.js";
import { announce, isPreview, setState } from "./status.js";

const POLL_MS = 1500;
const SILENT_MS = 3000;
const GIVE_UP_MS = 30_000;
const VIEWS = [
  { name: "sessions", title: "Sessions", needs: "session/create", build: sessionsView },
  { name: "settings", title: "Settings", needs: "settings/describe", build: settingsView },
  { name: "credentials", title: "Credentials", needs: "credentials/list", build: credentialsView },
  { name: "models", title: "Models", needs: "llm/discoverModels", build: modelsView },
];

const [main, nav] = ["main", "nav"].map((tag) => document.querySelector(tag));
let host = null;
let offered = [];
let shown = null;

async function show() {
  const asked = location.hash.slice(1).split("/")[0];
  const view = offered.find(({ name }) => name === asked) ?? offered[0];
  if (!view) return;
  for (const link of nav.children) link.ariaCurrent = link.hash === `#${view.name}` ? "page" : null;
  if (shown?.view === view) return;
  shown?.leaving.abort();
  const current = (shown = { view, leaving: new AbortController(), failed: false });
  document.title = `${view.title} · ${host.name}`;
  let content;
  try {
    content = await view.build(current.leaving.signal);
  } catch (error) {
    current.failed = true;
    content = empty(`Cannot load ${view.title}`, error.message);
  }
  if (shown !== current) return;
  main.replaceChildren(content);
  main.querySelector("input, textarea")?.focus();
}

function meet(described) {
  if (described.startedAt === host?.startedAt) return;
  if (offered.some(({ name }) => name === "sessions")) {
    announce("The Host has restarted, which ended any Sessions that it had.");
  }
  host = described;
  offered = VIEWS.filter(({ needs }) => host.endpoints.includes(needs));
  nav.replaceChildren(...offered.map(({ name, title }, index) => el("a", { href: `#${name}`, title: `Alt+${index + 1}` }, title)));
  document.querySelector("#host-name").textContent = host.name;
}

async function poll() {
  // The preview's first answer waits for Python to load, and its own notice says so.
  const starting = isPreview && !host;
  const silence = starting ? null : setTimeout(setState, SILENT_MS, "silent");
  try {
    meet(await call("host/describe", {}, { signal: starting ? null : AbortSignal.timeout(GIVE_UP_MS) }));
    setState("connected");
    if (shown?.failed) shown.view = null;
    show();
  } catch (error) {
    if (["unauthorized", "forbidden"].includes(error.code)) setState(error.code);
    else if (error.name !== "TimeoutError") setState("offline");
  }
  clearTimeout(silence);
  setTimeout(poll, POLL_MS);
}

addEventListener("hashchange", show);
addEventListener("keydown", (event) => {
  // `key`, not `code`: on some layouts Alt with a digit types a character.
  const view = event.altKey && !event.ctrlKey && offered[Number(event.key) - 1];
  if (!view) return;
  event.preventDefault();
  location.hash = view.name;
});
poll();
