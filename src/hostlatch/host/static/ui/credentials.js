// Stored keys: they can be set and removed, never read.

import { call } from "../hostlatch.js";
import { Outcome, button, el, empty, field, form, input, page } from "./dom.js";

export async function credentialsView() {
  const name = input({ required: true, placeholder: "OPENAI_API_KEY" });
  const value = input({ required: true, type: "password", autocomplete: "new-password" });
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
    await call("credentials/set", { ref, value: value.value });
    name.value = value.value = "";
    await refresh();
    return `Stored ${ref}.`;
  }

  await refresh();
  const adding = form("inline", "Store", store, field("Name", name), field("Value", value));
  return page("Credentials", "Values are write-only: the Host uses them, and never sends them to a browser.",
    el("div", { className: "card" }, adding), stored, outcome.node);
}
