// Switches between the views, and tells the user whether the Host is there.

import { call } from "../hostlatch.js";
import { credentialsView } from "./credentials.js";
import { empty } from "./dom.js";
import { modelsView } from "./models.js";
import { sessionsView } from "./sessions.js";
import { settingsView } from "./settings.js";

const POLL_MS = 1500;
const VIEWS = {
  sessions: { title: "Sessions", needs: "session/create", build: sessionsView },
  settings: { title: "Settings", needs: "settings/describe", build: settingsView },
  credentials: { title: "Credentials", needs: "credentials/list", build: credentialsView },
  models: { title: "Models", needs: "llm/discoverModels", build: modelsView },
};
const STATES = {
  connected: ["Signed in", ""],
  offline: ["Reconnecting", "The Host cannot be reached. This page reconnects when it is back."],
  ended: ["Signed out", "Your login has ended. Run “hostlatch open”, or open a new launch link."],
};

const main = document.querySelector("main");
const isPreview = "preview" in document.documentElement.dataset;
let host = null;
let shown = null;

function unavailable(title) {
  const reason = isPreview
    ? "This view needs an operating system, and the preview runs inside your browser."
    : "This Host was created without console=True.";
  return empty(`${title} are not available here`, reason);
}

async function show() {
  if (!host) return;
  const offered = (name) => host.endpoints.includes(VIEWS[name].needs);
  const asked = location.hash.slice(1).split("/")[0];
  const name = Object.hasOwn(VIEWS, asked) ? asked : Object.keys(VIEWS).find(offered);
  if (shown?.name === name) return;
  shown?.leaving.abort();
  const current = (shown = { name, leaving: new AbortController(), failed: false });
  const { title, build } = VIEWS[name];
  document.title = `${title} · ${host.name}`;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  let content;
  try {
    content = offered(name) ? await build(current.leaving.signal) : unavailable(title);
  } catch (error) {
    current.failed = true;
    content = empty(`Cannot load ${title}`, error.message);
  }
  if (shown !== current) return;
  main.replaceChildren(content);
  main.querySelector("input, textarea")?.focus();
}

function setState(state) {
  const status = document.querySelector("#status");
  if (status.dataset.state === state) return;
  const banner = document.querySelector("#banner");
  [status.textContent, banner.textContent] = STATES[state];
  if (isPreview && state === "connected") status.textContent = "Preview";
  status.dataset.state = banner.dataset.state = state;
  banner.hidden = state === "connected";
  main.inert = state === "ended";
}

async function poll() {
  try {
    host = await call("host/describe");
    setState("connected");
    document.querySelector("#host-name").textContent = host.name;
    if (shown?.failed) shown.name = null;
    await show();
  } catch (error) {
    setState(["unauthorized", "forbidden"].includes(error.code) ? "ended" : "offline");
  }
  setTimeout(poll, POLL_MS);
}

addEventListener("hashchange", show);
addEventListener("keydown", (event) => {
  // `key`, not `code`: on some layouts Alt with a digit types a character.
  const name = event.altKey && !event.ctrlKey && Object.keys(VIEWS)[Number(event.key) - 1];
  if (!name) return;
  event.preventDefault();
  location.hash = name;
});
poll();
