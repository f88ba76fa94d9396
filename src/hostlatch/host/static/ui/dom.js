// Builds the page from nodes. Nothing is ever parsed as HTML, so text stays text.

export function el(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-")) node.setAttribute(name, value);
    else node[name] = value;
  }
  node.append(...children.filter(Boolean));
  return node;
}

export function button(label, onclick, className = "") {
  return el("button", { type: "button", className, onclick }, label);
}

/** An input for names, paths and commands, which no browser should correct. */
export function input(properties) {
  return el("input", { autocomplete: "off", autocapitalize: "off", spellcheck: false, ...properties });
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

/** A line that shows how the last action went. */
export class Outcome {
  node = el("p", { className: "outcome", role: "status" });

  async of(action) {
    this.#show("", false);
    try {
      this.#show((await action()) ?? "", false);
    } catch (error) {
      this.#show(error.message, true);
    }
  }

  #show(text, failed) {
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
  return el("form", { className, onsubmit }, ...controls, submit, outcome.node);
}
