// The list of Sessions, and the form that starts one.

import { call } from "../hostlatch.js";
import { el, empty, form, input } from "./dom.js";
import { sessionPane, statusBadge } from "./session.js";

const POLL_MS = 1500;

export async function sessionsView(leaving) {
  const command = input({ className: "command", required: true, placeholder: "A shell command, such as ls -l", "aria-label": "Command" });
  const cwd = input({ className: "cwd", placeholder: "Folder (optional)", "aria-label": "Folder" });
  const list = el("ul", { className: "session-list", "aria-label": "Sessions" });
  const detail = el("div", { className: "detail" });
  let sessions = [];
  let open = null;
  let listed = "";
  let latestRefresh = 0;

  function renderList(selectedId) {
    const state = JSON.stringify([selectedId, sessions]);
    if (state === listed) return;
    listed = state;
    const hadFocus = list.contains(document.activeElement);
    list.replaceChildren(...sessions.toReversed().map(({ sessionId, command, startedAt, exit }) =>
      el("li", {}, el("a", { href: `#sessions/${sessionId}`, "aria-current": sessionId === selectedId },
        el("code", {}, command), el("small", {}, new Date(startedAt).toLocaleTimeString()), statusBadge(exit)))));
    if (hadFocus) list.querySelector("[aria-current=true]")?.focus();
  }

  function render() {
    const asked = location.hash.split("/")[1];
    const selected = sessions.find(({ sessionId }) => sessionId === asked) ?? sessions.at(-1);
    renderList(selected?.sessionId);
    if (open && open.id === selected?.sessionId) return;
    open?.closing.abort();
    const current = (open = { id: selected?.sessionId, closing: new AbortController() });
    if (!selected) {
      detail.replaceChildren(empty("No Sessions yet", "Run a command above. It keeps running when you reload or close this page."));
      return;
    }
    current.pane = sessionPane(selected, AbortSignal.any([leaving, current.closing.signal]), {
      onChange: (change) => {
        if (change?.hadFocus) command.focus();
        poll();
      },
      // The next poll that succeeds follows it afresh.
      onLost: () => (current.id = null),
    });
    detail.replaceChildren(current.pane.node);
  }

  async function refresh() {
    const mine = ++latestRefresh;
    const answer = await call("session/list");
    if (mine !== latestRefresh || leaving.aborted) return;
    ({ sessions } = answer);
    render();
  }

  // The banner reports a Host that is away.
  const poll = () => refresh().catch(() => {});

  async function run() {
    const args = { command: command.value, cwd: cwd.value || null };
    const { sessionId } = await call("session/create", args);
    if (command.value === args.command) command.value = "";
    history.replaceState(null, "", `#sessions/${sessionId}`);
    await refresh();
    if (!command.value) open.pane?.focus();
  }

  command.onkeydown = (event) => {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const earlier = [...new Set(sessions.map((session) => session.command)), ""];
    const index = earlier.indexOf(command.value);
    if (index >= 0) command.value = earlier[index + step] ?? command.value;
  };

  await refresh();
  const timer = setInterval(() => (leaving.aborted ? clearInterval(timer) : poll()), POLL_MS);
  addEventListener("hashchange", render, { signal: leaving });
  return el("div", { className: "sessions" }, form("run", "Run", run, command, cwd), list, detail);
}
