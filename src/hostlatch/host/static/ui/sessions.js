// The list of Sessions, and the form that starts one.

import { call } from "../hostlatch.js";
import { button, el, empty, form, input, multilineInput, setText } from "./dom.js";
import { SessionPane, statusBadge } from "./session.js";

const POLL_MS = 1500;

// Made once, so that they keep their text while another view is shown.
const command = multilineInput({ className: "command", placeholder: "A command, or just Enter for a shell", "aria-label": "Command" });
const cwd = input({ className: "cwd", placeholder: "Folder (optional)", "aria-label": "Folder" });
let selectedId = null;

async function loadScreen() {
  const { status } = await fetch(new URL("../xterm/xterm.js", import.meta.url), { method: "HEAD" });
  const hasTerminal = status !== 404;
  return { hasTerminal, ...(await import(hasTerminal ? "./terminal.js" : "./plain.js")) };
}

function howToGetTheTerminal() {
  return el("p", { className: "note" },
    "This install has no terminal, so Sessions are plain text: npm could not fetch xterm.js when hostlatch was built. ",
    "Where npm's registry can be reached, install hostlatch again with pip's ",
    el("code", {}, "--force-reinstall --no-cache-dir"), ", and restart it.");
}

class SessionsView {
  #list = el("ul", { className: "session-list", "aria-label": "Sessions" });
  #detail = el("div", { className: "detail" });
  #sessions = [];
  #pane = null;
  #listed = "";
  #latestRefresh = 0;
  #appliedRefresh = 0;
  #isPolling = false;
  #wantsShell = false;
  #screen;
  #leaving;

  constructor(sessions, screen, leaving) {
    [this.#sessions, this.#screen, this.#leaving] = [sessions, screen, leaving];
    const shell = button("New terminal", () => openShell());
    shell.title = "Ctrl+Shift+`";
    shell.hidden = !screen.hasTerminal;
    const running = form("run", "Run", () => this.#run(), shell, command, cwd);
    const openShell = () => {
      this.#wantsShell = true;
      running.requestSubmit();
      this.#wantsShell = false;
    };
    this.node = el("div", { className: "sessions" },
      el("div", { className: "starter" }, !screen.hasTerminal && howToGetTheTerminal(), running), this.#list, this.#detail);

    command.onkeydown = (event) => this.#recall(event);
    addEventListener("keydown", (event) => {
      if (!event.ctrlKey || !event.shiftKey || event.repeat) return;
      if (event.code === "Backquote") openShell();
      else if (event.key === "Enter") command.focus();
    }, { signal: leaving });
    addEventListener("hashchange", () => this.#openFromAddress(), { signal: leaving });
    const timer = setInterval(() => this.#poll(), POLL_MS);
    leaving.addEventListener("abort", () => {
      clearInterval(timer);
      this.#pane?.close();
    });
    if (!sessions.some(({ sessionId }) => sessionId === selectedId)) selectedId = sessions.at(-1)?.sessionId;
    this.#openFromAddress();
  }

  #openFromAddress() {
    const [view, asked] = location.hash.split("/");
    if (view && view !== "#sessions") return;
    this.#select(asked || selectedId);
    if (!this.#selected?.exit) this.#pane?.focus();
  }

  get #selected() {
    return this.#sessions.find(({ sessionId }) => sessionId === selectedId);
  }

  /** Only what the user does in this tab changes the selection. */
  #select(sessionId, { fresh = false } = {}) {
    selectedId = sessionId;
    history.replaceState(null, "", sessionId ? `#sessions/${sessionId}` : "#sessions");
    this.#render(fresh);
  }

  #render(fresh = false) {
    this.#renderList();
    const [old, session] = [this.#pane, this.#selected];
    if (session && old?.id === selectedId && !old.isLost) return old.update(session);
    const resumed = old && old.id === selectedId ? { hadFocus: old.hasFocus, refusal: old.refusal } : {};
    old?.close();
    this.#pane = session && new SessionPane(session, this.#screen.Screen, {
      fresh,
      onExit: ({ yieldsFocus }) => {
        if (yieldsFocus && !session.exit) command.focus();
        this.#refresh().catch(() => {});
      },
      onRemoved: () => this.#leave(session.sessionId),
    });
    this.#detail.replaceChildren(this.#pane?.node ?? this.#nothingOpen());
    if (resumed.hadFocus) this.#pane?.focus();
    if (resumed.refusal) this.#pane?.report(resumed.refusal);
  }

  #nothingOpen() {
    if (selectedId) return empty("This Session is gone", "It was removed, or a restart of the Host ended it.");
    if (this.#sessions.length) return empty("No Session is open", "Choose one from the list.");
    return empty("No Sessions yet", "Open a terminal or run a command. It keeps running when you reload or close this page.");
  }

  #renderList() {
    const state = JSON.stringify([selectedId, this.#sessions]);
    if (state === this.#listed) return;
    this.#listed = state;
    const hadFocus = this.#list.contains(document.activeElement);
    this.#list.replaceChildren(...this.#sessions.toReversed().map((session) =>
      el("li", {}, el("a", { href: `#sessions/${session.sessionId}`, "aria-current": session.sessionId === selectedId },
        el("code", {}, session.command), el("small", {}, new Date(session.startedAt).toLocaleTimeString()), statusBadge(session)))));
    if (hadFocus) this.#list.querySelector("[aria-current=true]")?.focus();
  }

  async #refresh() {
    const mine = ++this.#latestRefresh;
    const { sessions } = await call("session/list");
    if (mine < this.#appliedRefresh || this.#leaving.aborted) return;
    this.#appliedRefresh = mine;
    this.#sessions = sessions;
    this.#render();
  }

  async #poll() {
    if (this.#isPolling) return;
    this.#isPolling = true;
    await this.#refresh().catch(() => {}); // The banner reports a Host that is away.
    this.#isPolling = false;
  }

  async #leave(removedId) {
    await this.#refresh();
    if (selectedId === removedId && !this.#leaving.aborted) this.#select(this.#sessions.at(-1)?.sessionId);
  }

  async #run() {
    const line = this.#wantsShell ? "" : command.value;
    const { hasTerminal, sizeWithin } = this.#screen;
    const { sessionId } = await call("session/create", {
      command: hasTerminal && !line.trim() ? null : line,
      cwd: cwd.value || null,
      terminal: hasTerminal,
      ...sizeWithin?.(this.#detail),
    });
    if (command.value === line) setText(command, "");
    await this.#refresh();
    if (this.#leaving.aborted) return;
    this.#select(sessionId, { fresh: true });
    // Unless it has ended already, or the next command is being typed.
    if (!this.#selected?.exit && !(line && command.value)) this.#pane?.focus();
  }

  /** The arrow keys go through earlier commands, unless the field holds something else. */
  #recall(event) {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    const earlier = [...new Set(this.#sessions.map((session) => session.command).filter((line) => !line.includes("\n"))), ""];
    const index = earlier.indexOf(command.value);
    if (!step || index < 0) return;
    event.preventDefault();
    setText(command, earlier[index + step] ?? command.value);
  }
}

export async function sessionsView(leaving) {
  try {
    const [{ sessions }, screen] = await Promise.all([call("session/list"), loadScreen()]);
    leaving.throwIfAborted();
    return new SessionsView(sessions, screen, leaving).node;
  } catch (error) {
    if (error.code !== "session/unsupported") throw error;
    return empty("Sessions are not available here", error.message);
  }
}
