// A form for each namespace, made from its JSON Schema.

import { call } from "../hostlatch.js";
import { el, field, form, input, page } from "./dom.js";

function control(schema, value) {
  const types = new Set((schema.anyOf ?? [schema]).map(({ type }) => type));
  const only = (...allowed) => [...types].every((type) => allowed.includes(type));
  if (schema.enum) {
    const options = schema.enum.map((option) => el("option", { selected: option === value }, String(option)));
    const node = el("select", {}, ...options);
    return { node, read: () => schema.enum[node.selectedIndex] };
  }
  if (only("boolean")) {
    const node = input({ type: "checkbox", checked: value });
    return { node, read: () => node.checked };
  }
  if (only("integer", "number", "null")) {
    const node = input({ type: "number", step: "any", value });
    return { node, read: () => (node.value ? node.valueAsNumber : null) };
  }
  if (only("string", "null")) {
    const node = value?.includes("\n") ? el("textarea", { value }) : input({ value });
    return { node, read: () => node.value || (types.has("null") ? null : "") };
  }
  const node = el("textarea", { rows: 3, spellcheck: false });
  if (only("array") && schema.items?.type === "string") {
    Object.assign(node, { value: value.join("\n"), placeholder: "One per line" });
    return { node, read: () => node.value.split("\n").map((line) => line.trim()).filter(Boolean) };
  }
  node.value = JSON.stringify(value, null, 2);
  return { node, read: () => JSON.parse(node.value) };
}

function namespaceCard({ ns, schema, value, overridden }) {
  const controls = Object.entries(schema.properties).map(([key, property]) => {
    const { node, read } = control(property, value[key] ?? null);
    node.disabled = overridden.includes(key);
    const hint = node.disabled ? "Set by a command-line flag." : property.description;
    return { key, read, saved: JSON.stringify(read()), node: field(property.title ?? key, node, hint) };
  });

  async function save() {
    const changed = controls.filter(({ read, saved }) => JSON.stringify(read()) !== saved);
    if (!changed.length) return "Nothing has changed.";
    const patch = Object.fromEntries(changed.map(({ key, read }) => [key, read()]));
    await call("settings/update", { ns, patch });
    for (const each of changed) each.saved = JSON.stringify(patch[each.key]);
    return "Saved.";
  }

  return el("section", { className: "card", "aria-label": ns },
    el("h2", {}, ns),
    schema.description && el("p", { className: "intro" }, schema.description),
    form("stacked", "Save", save, ...controls.map(({ node }) => node)));
}

export async function settingsView() {
  const { namespaces } = await call("settings/describe");
  return page("Settings", "Changes apply at once, with no restart.", ...namespaces.map(namespaceCard));
}
