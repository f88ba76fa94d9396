// Stored keys: they can be set and removed, never read.

import { call } from "../hostlatch.js";
import { Outcome, button, el, empty, field, form, input, multilineInput, page, setText } from "./dom.js";

/** Empties the field `name` if the Host finds no name in it, since it may be showing a key. */
export async function callWithName(name, endpoint, args) {
  try {
    return await call(endpoint, args);
  } catch (error) {
    if (error.details?.invalid === "ref") name.value = "";
    throw error;
  }
}

export async function credentialsView() {
  const name = input({ required: true, placeholder: "OPENAI_API_KEY" });
  const value = multilineInput({ required: true, className: "secret" });
  const stored = el("div", { className: "card" });
  const outcome = new Outcome();

  async function refresh() {
    const { refs } = await call("credentials/list");
    const rows = refs.map((ref) => {
      const remove = button("Remove", () => outcome.of(() => unset(ref)), "danger");
      remove.ariaLabel = `Remove ${ref}`;
      return el("li", {}, el("code", {}, ref), el("span", { className: "badge good" }, "stored"), remove);
    });
    stored.replaceChildren(rows.length
      ? el("ul", { className: "rows" }, ...rows)
      : empty("No stored credentials", "A name that is not stored here is looked up in the Host's environment."));
  }

  async function unset(ref) {
    if (!confirm(`Remove ${ref}? Its value cannot be recovered.`)) return "";
    await call("credentials/unset", { ref });
    await refresh();
    return `Removed ${ref}.`;
  }

  async function store() {
    const ref = name.value.trim();
    const replacing = (await call("credentials/list")).refs.includes(ref);
    if (replacing && !confirm(`Replace ${ref}? Its old value cannot be recovered.`)) return `Kept the old ${ref}.`;
    // A copied line often brings its line break along. A key of several lines is kept exactly.
    const secret = value.value.replace(/^\n*(.*)\n*$/, "$1");
    await callWithName(name, "credentials/set", { ref, value: secret });
    name.value = "";
    setText(value, "");
    await refresh();
    return `${replacing ? "Replaced" : "Stored"} ${ref}.`;
  }

  await refresh();
  const adding = form("inline", "Store", store, field("Name", name), field("Value", value));
  return page("Credentials", "Values are write-only: the Host uses them, and never sends them to a browser.",
    el("div", { className: "card" }, adding), stored, outcome.node);
}
