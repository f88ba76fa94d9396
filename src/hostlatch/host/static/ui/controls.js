// The control for one setting, chosen by its JSON Schema. It reads and writes JSON values.

import { el, input, multilineInput, setText } from "./dom.js";

function choice(options) {
  const node = el("select", {}, ...options.map((option) => el("option", {}, String(option ?? "(none)"))));
  return { node, read: () => options[node.selectedIndex], write: (value) => (node.selectedIndex = options.indexOf(value)) };
}

function checkbox() {
  const node = input({ type: "checkbox" });
  return { node, read: () => node.checked, write: (value) => (node.checked = value) };
}

function number() {
  const node = input({ type: "number", step: "any" });
  return { node, read: () => (node.value ? node.valueAsNumber : null), write: (value) => (node.value = value ?? "") };
}

function text(nullable) {
  const node = multilineInput({});
  return { node, read: () => node.value || (nullable ? null : ""), write: (value) => setText(node, value ?? "") };
}

function lines() {
  const node = el("textarea", { rows: 3, spellcheck: false, placeholder: "One per line" });
  const read = () => node.value.split("\n").map((line) => line.trim()).filter(Boolean);
  return { node, read, write: (value) => (node.value = value.join("\n")), isList: true };
}

function json() {
  const node = el("textarea", { rows: 3, spellcheck: false, placeholder: "JSON" });
  const read = () => JSON.parse(node.value.trim() || "null");
  node.oninput = () => {
    try {
      read();
      node.setCustomValidity("");
    } catch (error) {
      node.setCustomValidity(error.message);
    }
  };
  return { node, read, write: (value) => (node.value = value === null ? "" : JSON.stringify(value, null, 2)) };
}

export function control(property, definitions) {
  const resolved = (schema) => (schema.$ref ? definitions[schema.$ref.split("/").at(-1)] : schema);
  const all = (property.anyOf ?? [property]).map(resolved);
  const kinds = all.filter(({ type }) => type !== "null");
  const nullable = kinds.length < all.length;
  const only = (...types) => kinds.every(({ type }) => types.includes(type));

  function fitting() {
    if (only("boolean")) return nullable ? choice([null, true, false]) : checkbox();
    if (kinds.every((kind) => kind.enum)) return choice([...(nullable ? [null] : []), ...kinds.flatMap((kind) => kind.enum)]);
    if (only("integer", "number")) return number();
    if (only("string")) return text(nullable);
    return only("array") && !nullable && kinds[0].items?.type === "string" ? lines() : json();
  }
  return { ...fitting(), nullable };
}
