// One Session: its screen, joined to the Host by a two-way stream, and its controls.

import { call, stream } from "../hostlatch.js";
import { Outcome, button, el } from "./dom.js";

// The Host takes frames of 1 MiB, and holds 4 MiB of input that a command has not read.
const PIECES = /[^]{1,65536}/gu;
const MAX_PASTE_BYTES = 4 * 1024 * 1024;
// Less than the Host's window of 128 KiB. Reporting each echoed key would double the traffic.
const REPORT_EVERY_BYTES = 16 * 1024;

const badge = (tone, text) => el("span", { className: `badge ${tone}` }, text);

export function statusBadge({ exit, running }) {
  if (!exit) return badge("warn", "running");
  const ending = exit.signal ?? `exit ${exit.exitCode}`;
  if (running) return badge("warn", `${ending}, jobs left`);
  return badge(exit.exitCode === 0 ? "good" : "bad", ending);
}

export class SessionPane {
  isLost = false;
  refusal = null; // Why input was refused, if that is how the stream was lost.
  #session;
  #screen;
  #stream;
  #outcome = new Outcome();
  #badge = el("span");
  #dropped = el("span", { className: "dropped", hidden: true }, "Earlier output is no longer kept · ");
  #interrupt = button("Interrupt", () => this.#outcome.of(() => this.#call("signal").then(() => this.focus())));
  #closing = new AbortController();
  #drivenAt = null; // The size at which this page drives the Session, while it does.
  #reported = 0;
  #isOver = false;
  #isMidLine = false;

  /** `fresh` says that this page has just started the Session. */
  constructor(session, Screen, { fresh, onExit, onRemoved }) {
    const { sessionId, command, cwd, terminal } = session;
    const { signal } = this.#closing;
    this.id = sessionId;
    this.#stream = stream("session/attach", { sessionId, fresh }, { signal });
    this.#screen = new Screen({
      plain: !terminal,
      signal,
      onInput: (text) => this.#type(text),
      onBinary: (data) => this.#stream.send({ type: "binary", data: btoa(data) }),
      onUse: () => this.#drive(),
    });
    const remove = button("Remove", () => this.#outcome.of(() => this.#remove(onRemoved)), "danger");
    const title = el("div", { className: "title" },
      el("code", { title: command }, command), el("small", {}, this.#dropped, terminal ? cwd : `${cwd} · plain text`));
    this.node = el("section", { className: "session card" },
      el("header", {}, title, this.#badge, this.#interrupt, remove), this.#screen.node, this.#outcome.node);
    this.update(session);
    this.#follow(onExit).catch((error) => this.#lose(error));
  }

  update(session) {
    this.#session = session;
    this.#badge.replaceChildren(statusBadge(session));
    this.#interrupt.hidden = Boolean(session.exit);
  }

  get hasFocus() {
    return this.#screen.node.contains(document.activeElement);
  }

  focus() {
    this.#screen.focus();
  }

  close() {
    this.#closing.abort();
  }

  report(error) {
    this.#outcome.of(() => Promise.reject(error));
  }

  async #follow(onExit) {
    const screen = this.#screen;
    for await (const item of this.#stream) {
      if (item.type === "output") {
        if (!item.answer) this.#drivenAt = null;
        screen.write(item, () => this.#shown(item.offset));
      } else if (item.type === "size") {
        if (JSON.stringify({ columns: item.columns, rows: item.rows }) !== this.#drivenAt) this.#drivenAt = null;
        screen.resize(item);
      } else if (item.type === "skipped") {
        this.#dropped.hidden = false;
        screen.restart(item.prologue);
      } else {
        // The rest of a half-typed line, perhaps a password, must not become the next command.
        onExit({ yieldsFocus: this.hasFocus && !this.#isMidLine });
        screen.endInput();
      }
    }
    if (this.#closing.signal.aborted) return;
    [this.#isOver, this.#drivenAt] = [true, null];
    this.#drive();
  }

  #lose(error) {
    this.isLost = true;
    this.refusal = error.code === "session/input-full" ? error : null;
    this.#badge.replaceChildren(badge("bad", "disconnected"));
  }

  #shown(offset) {
    if (this.#screen.hasDropped) this.#dropped.hidden = false;
    if (offset - this.#reported < REPORT_EVERY_BYTES) return;
    this.#reported = offset;
    this.#stream.send({ type: "shown", offset });
  }

  #drive() {
    const { room } = this.#screen;
    if (!room || JSON.stringify(room) === this.#drivenAt) return;
    this.#drivenAt = JSON.stringify(room);
    // While the Session lives, its size comes back from the Host, at the right place in the output.
    if (this.#isOver) this.#screen.resize(room);
    else this.#stream.send({ type: "drive", ...room });
  }

  #type(typed) {
    if (typed.length > MAX_PASTE_BYTES / 4 && new Blob([typed]).size > MAX_PASTE_BYTES) {
      this.report(new Error("Nothing was pasted: a paste is limited to 4 MiB."));
      return;
    }
    if (!typed.startsWith("\x1b")) this.#isMidLine = typed.at(-1) >= " ";
    for (const text of typed.toWellFormed().match(PIECES) ?? []) this.#stream.send({ type: "input", text });
  }

  async #remove(onRemoved) {
    const { running, command } = this.#session;
    if (running && !confirm(`This Session is still running. End it, with every process that it started?\n\n${command.slice(0, 200)}`)) return;
    await this.#call("remove");
    onRemoved();
  }

  #call(method) {
    return call(`session/${method}`, { sessionId: this.id });
  }
}
