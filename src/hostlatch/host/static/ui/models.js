// Asks an OpenAI-compatible provider for its models, with a stored key.

import { call } from "../hostlatch.js";
import { el, empty, field, form, input, page } from "./dom.js";

export async function modelsView() {
  const { refs } = await call("credentials/list");
  const baseUrl = input({ required: true, type: "url", placeholder: "http://localhost:11434/v1" });
  const keyName = input({ placeholder: "Optional" });
  keyName.setAttribute("list", "stored-refs");
  const storedRefs = el("datalist", { id: "stored-refs" }, ...refs.map((value) => el("option", { value })));
  const results = el("div", { className: "card" });
  const showNothing = () => results.replaceChildren(empty("No models yet", "Give a provider's base URL to list what it offers."));

  async function discover() {
    showNothing();
    const args = { baseUrl: baseUrl.value, apiKeyRef: keyName.value.trim() || null };
    const models = await call("llm/discoverModels", args);
    const rows = models.map((id) => el("li", {}, el("code", {}, id)));
    if (rows.length) results.replaceChildren(el("ul", { className: "rows" }, ...rows));
    return `The provider lists ${rows.length} ${rows.length === 1 ? "model" : "models"}.`;
  }

  showNothing();
  const asking = form("inline", "Discover", discover, field("Base URL", baseUrl), field("Credential name", keyName));
  return page("Models", "Lists the models of any OpenAI-compatible provider.",
    el("div", { className: "card" }, asking, storedRefs), results);
}
