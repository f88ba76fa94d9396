// The line at the top that says whether the Host is there, and why not.

import { button } from "./dom.js";

export const isPreview = "preview" in document.documentElement.dataset;

const NEW_LINK = "Run “hostlatch open”, or open a new launch link.";
const STATES = {
  connected: ["good", isPreview ? "Preview" : "Signed in", ""],
  offline: ["warn", "Reconnecting", "The Host cannot be reached. This page reconnects when it is back."],
  silent: ["warn", "Not answering", "The Host is not answering. It may be busy, paused or hung; what you see may be out of date."],
  unauthorized: ["bad", "Signed out", `Your login has ended: it expired or was revoked, or the login lifetime was shortened. ${NEW_LINK}`],
  shortened: ["bad", "Signed out", `Your login has ended because you shortened the login lifetime. ${NEW_LINK}`],
  forbidden: ["bad", "Not trusted", `${location.host} is no longer a trusted host. Open the Host through localhost to add it again.`],
};

const [status, banner, notice, main] = ["#status", "#banner", "#notice", "main"].map((name) => document.querySelector(name));

export function setState(state) {
  const now = status.dataset.state;
  // The Host's 401 gives no cause, so it must not replace one that this page knows.
  if (state === now || (state === "unauthorized" && now === "shortened")) return;
  const [tone, label, explanation] = STATES[state];
  status.dataset.state = state;
  status.className = banner.className = tone;
  status.textContent = label;
  banner.textContent = explanation;
  banner.hidden = !explanation;
  main.classList.toggle("stale", tone !== "good");
  main.inert = tone === "bad";
}

export function announce(text) {
  notice.replaceChildren(text, button("Dismiss", () => (notice.hidden = true)));
  notice.hidden = false;
}
