// A Session's screen where the package was built without xterm.js: plain text, and a key field.

import { el, input } from "./dom.js";
import { Output } from "./output.js";

const KEYS = { Enter: "\r", Backspace: "\x7f" };
const CONTROL_KEYS = { c: "\x03", d: "\x04" };

export class Screen {
  #output = new Output();
  // It keeps nothing. The terminal echoes the keys, unless they are a password.
  #keys = input({ "aria-label": "Input", placeholder: "Type here. Ctrl+C interrupts, Ctrl+D ends the input." });
  node = el("div", { className: "plain" }, this.#output.node, this.#keys);
  room = null;

  constructor({ onInput }) {
    const keys = this.#keys;
    const forward = ({ isComposing }) => {
      if (isComposing) return;
      onInput(keys.value);
      keys.value = "";
    };
    for (const type of ["input", "compositionend"]) keys.addEventListener(type, forward);
    keys.onpaste = (event) => {
      event.preventDefault();
      onInput(event.clipboardData.getData("text").replaceAll("\r\n", "\n"));
    };
    keys.onkeydown = (event) => {
      const text = !event.isComposing && (event.ctrlKey ? CONTROL_KEYS : KEYS)[event.key];
      if (!text) return;
      event.preventDefault();
      onInput(text);
    };
  }

  get hasDropped() {
    return this.#output.hasDropped;
  }

  write({ text }, onShown) {
    this.#output.write(text, onShown);
  }

  restart() {
    const { node } = this.#output;
    this.#output = new Output();
    node.replaceWith(this.#output.node);
  }

  resize() {}

  focus() {
    this.#keys.focus();
  }

  endInput() {
    this.#keys.hidden = true;
  }
}
