// One Session: its output, its input line and its controls.

import { call, stream } from "../hostlatch.js";
import { Outcome, button, el, input } from "./dom.js";
import { Output } from "./output.js";

export function statusBadge(exit) {
  if (!exit) return el("span", { className: "badge running" }, "running");
  const className = exit.exitCode === 0 ? "badge good" : "badge bad";
  return el("span", { className }, exit.signal ?? `exit ${exit.exitCode}`);
}

/** `onChange` is called when the command ends or is removed; `onLost` when the stream breaks. */
export function sessionPane({ sessionId, command, cwd, exit }, signal, { onChange, onLost }) {
  const output = new Output();
  const outcome = new Outcome();
  const badge = el("span", {}, statusBadge(exit));
  const line = input({ "aria-label": "Input", placeholder: "Input. Ctrl+C interrupts, Ctrl+D ends it." });

  // In order, although each is a request of its own.
  let previous = Promise.resolve();
  const act = (method, args) =>
    (previous = previous.then(() => outcome.of(() => call(`session/${method}`, { sessionId, ...args }))));
  const type = (ending) => {
    act("input", { text: line.value + ending });
    line.value = "";
  };
  const interrupt = button("Interrupt", () => act("signal", { signal: "SIGINT" }));
  const remove = button("Remove", () => act("remove").then(onChange), "danger");

  line.onkeydown = (event) => {
    const nothingToCopy = line.selectionStart === line.selectionEnd;
    if (event.key === "Enter" && !event.isComposing) type("\n");
    else if (event.ctrlKey && event.key === "d") type("\x04");
    else if (event.ctrlKey && event.key === "c" && nothingToCopy) interrupt.click();
    else return;
    event.preventDefault();
  };

  async function follow() {
    for await (const item of stream("session/follow", { sessionId }, { signal })) {
      if (item.type === "output") output.write(item.text);
      else if (item.type === "skipped") output.write(`\n[${item.bytes.toLocaleString()} earlier bytes are not kept]\n`);
      else {
        badge.replaceChildren(statusBadge(item));
        onChange({ hadFocus: document.activeElement === line });
        line.hidden = interrupt.hidden = true;
      }
    }
  }
  follow().catch(onLost);

  const title = el("div", { className: "title" }, el("code", { title: command }, command), el("small", {}, cwd));
  const node = el("section", { className: "session card" },
    el("header", {}, title, badge, interrupt, remove), output.node, outcome.node, line);
  line.hidden = interrupt.hidden = Boolean(exit);
  return { node, focus: () => line.focus() };
}
