// A Session's screen on xterm.js, which the package's build puts beside this folder.

import { FitAddon } from "../xterm/addon-fit.js";
import { Unicode11Addon } from "../xterm/addon-unicode11.js";
import { WebLinksAddon } from "../xterm/addon-web-links.js";
import { Terminal } from "../xterm/xterm.js";
import { el } from "./dom.js";

const SCROLLBACK_LINES = 10_000;
const FONT = { fontFamily: 'ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace', fontSize: 13 };
const RESET = "\x1bc";
// What a terminal says by itself: its kind, cursor, modes, size, focus and colours.
const ANSWER = /^\x1b(?:\[[?>]?[\d;]*(?:\$y|[cnRtIO])$|[\]P].)/;
const BRACKETED_PASTE = /^(\x1b\[200~)(.*)(\x1b\[201~)$/s;
const IS_MAC = navigator.platform.startsWith("Mac");
const COLOURS = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];
const LIGHT = {
  base: { background: "#fafbfb", foreground: "#162126", cursor: "#0f766e", selectionBackground: "#0f766e40" },
  normal: ["#162126", "#b42318", "#17753a", "#8a5a00", "#1d5bc4", "#9333b0", "#0e7490", "#b8c2c7"],
  bright: ["#586971", "#d63a2d", "#1c8a45", "#a36c00", "#2f72e4", "#ad4bcb", "#1189a8", "#ffffff"],
};
const DARK = {
  base: { background: "#0b1012", foreground: "#e3eaed", cursor: "#3cc9b8", selectionBackground: "#3cc9b850" },
  normal: ["#1d262b", "#f2756a", "#5fd087", "#efbb52", "#6ca8f7", "#d08cf0", "#4ccbd9", "#c9d3d8"],
  bright: ["#71838c", "#ff9d94", "#8ae6aa", "#ffd583", "#9ac4ff", "#e3b1fa", "#85e2ec", "#ffffff"],
};

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
await new Promise((onload, onerror) => {
  const href = new URL("../xterm/xterm.css", import.meta.url);
  document.head.prepend(el("link", { rel: "stylesheet", href, onload, onerror }));
});

function theme() {
  const { base, normal, bright } = prefersDark.matches ? DARK : LIGHT;
  const named = COLOURS.flatMap((name, index) => [
    [name, normal[index]],
    [`bright${name[0].toUpperCase()}${name.slice(1)}`, bright[index]],
  ]);
  return { ...base, cursorAccent: base.background, ...Object.fromEntries(named) };
}

function openLink(address) {
  if (/^https?:\/\//i.test(address)) open(address, "_blank", "noopener,noreferrer");
}

function proposedSize(fit) {
  const { cols, rows } = fit.proposeDimensions() ?? {};
  const allowed = (cells) => Math.min(Math.max(cells, 2), 2000);
  return cols && rows ? { columns: allowed(cols), rows: allowed(rows) } : null;
}

/** The size that a screen will have in `detail`, for a command that asks as soon as it starts. */
export function sizeWithin(detail) {
  const [terminal, fit] = [new Terminal(FONT), new FitAddon()];
  const probe = detail.appendChild(el("div", { className: "screen probe" }, el("div")));
  terminal.loadAddon(fit);
  terminal.open(probe.firstChild);
  const size = proposedSize(fit);
  terminal.dispose();
  probe.remove();
  return size;
}

export class Screen {
  node = el("div", { className: "screen", "aria-label": "Terminal" });
  #terminal;
  #fit = new FitAddon();
  #unparsed = []; // For each write that xterm.js has not finished: may it be answered?
  #prologue = "";
  #wantsFocus = false;

  /** `onUse` is called when the user turns to this screen, or changes its size. */
  constructor({ plain, signal, onInput, onBinary, onUse }) {
    const terminal = (this.#terminal = new Terminal({
      ...FONT,
      allowProposedApi: true, // For the widths of emoji.
      convertEol: plain,
      // Such a link's text can differ from its address.
      linkHandler: { activate: (_, address) => confirm(`Open ${address}?`) && openLink(address) },
      macOptionClickForcesSelection: true,
      minimumContrastRatio: 3,
      scrollback: SCROLLBACK_LINES,
      theme: theme(),
    }));
    terminal.loadAddon(this.#fit);
    terminal.loadAddon(new WebLinksAddon((_, address) => openLink(address)));
    terminal.loadAddon(new Unicode11Addon());
    terminal.unicode.activeVersion = "11";
    terminal.attachCustomKeyEventHandler((event) => this.#isForProgram(event));
    terminal.onKey(onUse);
    terminal.onBinary(onBinary);
    terminal.onData((data) => {
      if (this.#unparsed[0] === false && ANSWER.test(data)) return;
      // Pasted text must not be able to end the paste, and have the rest of itself run.
      onInput(data.replace(BRACKETED_PASTE, (_, start, text, end) => start + text.replaceAll("\x1b", "") + end));
    });

    const inner = this.node.appendChild(el("div"));
    this.node.addEventListener("focusin", onUse);
    const observer = new ResizeObserver(() => {
      if (!inner.isConnected) return;
      if (!terminal.element) terminal.open(inner); // It can measure its font only on the page.
      if (this.#wantsFocus) terminal.focus();
      this.#wantsFocus = false;
      onUse();
    });
    observer.observe(this.node, { box: "border-box" });
    prefersDark.addEventListener("change", () => (terminal.options.theme = theme()), { signal });
    signal.addEventListener("abort", () => {
      observer.disconnect();
      terminal.dispose();
    });
  }

  /** The size that would fill the room on the page, once that is known. */
  get room() {
    return proposedSize(this.#fit);
  }

  get hasDropped() {
    return this.#terminal.buffer.normal.baseY >= SCROLLBACK_LINES;
  }

  write({ text, answer }, onShown) {
    this.#queue(this.#prologue + text, answer, onShown);
    this.#prologue = "";
  }

  /** Output was skipped, so start afresh, in the modes that it left on. */
  restart(prologue) {
    this.#queue(RESET, false);
    this.#prologue = prologue;
  }

  resize({ columns, rows }) {
    this.#queue("", false, () => this.#terminal.resize(columns, rows));
  }

  focus() {
    if (this.#terminal.element) this.#terminal.focus();
    else this.#wantsFocus = true;
  }

  endInput() {
    this.#terminal.options.disableStdin = true;
    this.#terminal.options.cursorInactiveStyle = "none";
  }

  #queue(text, answer, onParsed) {
    this.#unparsed.push(answer);
    this.#terminal.write(text, () => {
      this.#unparsed.shift();
      onParsed?.();
    });
  }

  /** Leaves copying, pasting and the page's own keys to the browser. */
  #isForProgram(event) {
    if (event.type !== "keydown" || !event.ctrlKey || event.altKey) return true;
    const terminal = this.#terminal;
    const key = event.key.toLowerCase();
    if (event.shiftKey && (event.code === "Backquote" || key === "enter")) return false;
    if (IS_MAC) return true;
    if (key === "c" && (event.shiftKey || terminal.hasSelection())) {
      event.preventDefault();
      document.execCommand("copy"); // Unlike navigator.clipboard, this works on any trusted host.
      terminal.clearSelection();
      return false;
    }
    // Editors have their own use for Ctrl+V.
    return !(key === "v" && (event.shiftKey || terminal.buffer.active.type === "normal"));
  }
}
