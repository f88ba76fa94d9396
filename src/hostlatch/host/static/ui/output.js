// Output as plain text: escape codes are dropped, and "\r" redraws a line.

import { el } from "./dom.js";

const MAX_CHARACTERS = 600_000;
const MAX_LINE = 20_000;
const ESCAPE = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])/g;
const UNFINISHED_ESCAPE = /\x1b(?:\[[0-?]{0,64}|\][^\x07\x1b\n]{0,512}\x1b?|[ -/]?)$/;
const CONTROL = /[\x00-\x07\x0b\x0c\x0e-\x1f\x7f]/g;

function redrawn(line) {
  if (!/[\r\x08]/.test(line)) return line;
  const cells = [];
  let column = 0;
  for (const character of line) {
    if (character === "\r") column = 0;
    else if (character === "\b") column = Math.max(0, column - 1);
    else cells[column++] = character;
  }
  return cells.join("");
}

export class Output {
  #openLine = document.createTextNode("");
  node = el("pre", { className: "output", tabIndex: 0, "aria-label": "Output" }, this.#openLine);
  #rawLine = "";
  #heldEscape = "";
  #unpainted = "";
  #painted = 0;
  #scheduled = false;
  #onPainted = null;
  hasDropped = false;

  /** `onPainted` replaces one that is still waiting. */
  write(text, onPainted) {
    this.#onPainted = onPainted;
    text = this.#heldEscape + text;
    this.#heldEscape = UNFINISHED_ESCAPE.exec(text.slice(-600))?.[0] ?? "";
    text = text.slice(0, text.length - this.#heldEscape.length);
    const lines = (this.#rawLine + text.replace(ESCAPE, "").replace(CONTROL, "")).split("\n");
    this.#rawLine = lines.pop();
    this.#unpainted += lines.map((line) => `${redrawn(line)}\n`).join("");
    if (this.#rawLine.length > MAX_LINE) {
      const redraws = this.#rawLine.lastIndexOf("\r") + 1;
      if (redraws && redraws > this.#rawLine.length - MAX_LINE / 2) {
        const before = redrawn(this.#rawLine.slice(0, redraws)).slice(0, MAX_LINE / 2);
        this.#rawLine = `${before}\r${this.#rawLine.slice(redraws)}`;
      } else {
        [this.#unpainted, this.#rawLine] = [this.#unpainted + redrawn(this.#rawLine), ""];
      }
    }
    if (!this.#scheduled) requestAnimationFrame(() => this.#paint());
    this.#scheduled = true;
  }

  #paint() {
    this.#scheduled = false;
    const { node } = this;
    const following = node.scrollHeight - node.scrollTop - node.clientHeight < 40;
    if (this.#unpainted) {
      // Finished lines get blocks of their own, which the browser need not lay out again.
      this.#openLine.before(el("div", {}, this.#unpainted));
      this.#painted += this.#unpainted.length;
      this.#unpainted = "";
    }
    while (this.#painted - node.firstChild.textContent.length > MAX_CHARACTERS) {
      this.#painted -= node.firstChild.textContent.length;
      node.firstChild.remove();
      this.hasDropped = true;
    }
    this.#openLine.data = redrawn(this.#rawLine);
    if (following) node.scrollTop = node.scrollHeight;
    this.#onPainted();
  }
}
