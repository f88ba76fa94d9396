// Builds the page from nodes. Nothing is ever parsed as HTML, so text stays text.

const VERBATIM = { autocomplete: "off", autocapitalize: "off", spellcheck: false };
const MAX_ROWS = 8;

export function el(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-")) node.setAttribute(name, value);
    else node[name] = value;
  }
  node.append(...children.filter(Boolean));
  return node;
}

export function button(label, action, className = "") {
  // A double click is one click. Its second half may land on a button that has just moved there.
  const onclick = (event) => event.detail > 1 || action();
  return el("button", { type: "button", className, onclick }, label);
}

/** An input for names, paths and commands, which no browser should correct. */
export function input(properties) {
  return el("input", { ...VERBATIM, ...properties });
}

/** Acts like an input, but keeps line breaks: pasted ones, and those typed as Shift+Enter. */
export function multilineInput(properties) {
  const node = el("textarea", { ...VERBATIM, rows: 1, ...properties });
  node.classList.add("multiline");
  node.addEventListener("input", () => setText(node, node.value));
  node.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (!event.repeat) node.form.requestSubmit();
  });
  return node;
}

/** Sets a `multilineInput`'s text, and its height to match. */
export function setText(node, text) {
  if (node.value !== text) node.value = text;
  node.rows = text.split("\n", MAX_ROWS).length;
}

export function field(label, control, hint) {
  return el("div", { className: "field" }, el("label", {}, label, control), hint && el("small", {}, hint));
}

export function empty(title, text) {
  return el("div", { className: "empty" }, el("strong", {}, title), el("p", {}, text));
}

export function page(title, intro, ...children) {
  return el("div", { className: "page" }, el("h1", {}, title), el("p", { className: "intro" }, intro), ...children);
}

/** A line that shows how the last action went. Only one on the page speaks at a time. */
export class Outcome {
  static #speaking = null;
  node = el("p", { className: "outcome", role: "status" });

  async of(action) {
    this.#show("", false);
    try {
      this.#show((await action()) ?? "", false);
    } catch (error) {
      this.#show(error.message, true);
    }
  }

  /** "Saved." stops being true with the next edit. An error stays, to be read while it is mended. */
  withdrawSuccess() {
    if (!this.node.classList.contains("failed")) this.node.textContent = "";
  }

  #show(text, failed) {
    Outcome.#speaking?.node.replaceChildren();
    Outcome.#speaking = this;
    this.node.textContent = text;
    this.node.classList.toggle("failed", failed);
  }
}

/** A form that runs `action` once at a time, and shows its result or its error. */
export function form(className, label, action, ...controls) {
  const outcome = new Outcome();
  const submit = el("button", { className: "primary" }, label);
  async function onsubmit(event) {
    event.preventDefault();
    if (submit.ariaBusy) return;
    submit.ariaBusy = "true";
    await outcome.of(action);
    submit.ariaBusy = null;
  }
  return el("form", { className, onsubmit, oninput: () => outcome.withdrawSuccess() }, ...controls, submit, outcome.node);
}
