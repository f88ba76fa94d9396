// Asks an OpenAI-compatible provider for its models, with a stored key.

import { call } from "../hostlatch.js";
import { callWithName } from "./credentials.js";
import { el, empty, field, form, input, page } from "./dom.js";

// Made once, so that they keep their text while a key is being stored in another view.
const baseUrl = input({ required: true, type: "url", placeholder: "http://localhost:11434/v1", value: sessionStorage.baseUrl ?? "" });
const keyName = input({ placeholder: "Optional", value: sessionStorage.keyName ?? "" });
keyName.setAttribute("list", "stored-refs");

export async function modelsView() {
  const { refs } = await call("credentials/list");
  baseUrl.oninput = () => (sessionStorage.baseUrl = baseUrl.value);
  // Only a name that is known to be one outlasts a reload: anything else may be a key.
  keyName.oninput = () => (sessionStorage.keyName = refs.includes(keyName.value) ? keyName.value : "");
  const storedRefs = el("datalist", { id: "stored-refs" }, ...refs.map((value) => el("option", { value })));
  const results = el("div", { className: "card" }, empty("No models yet", "Give a provider's base URL to list what it offers."));

  async function discover() {
    results.hidden = true;
    const args = { baseUrl: baseUrl.value, apiKeyRef: keyName.value.trim() || null };
    const models = await callWithName(keyName, "llm/discoverModels", args);
    const list = el("ul", { className: "rows" });
    for (const id of models) list.append(el("li", {}, el("code", {}, id)));
    results.replaceChildren(list);
    results.hidden = !models.length;
    sessionStorage.keyName = args.apiKeyRef ?? "";
    return `The provider lists ${models.length} ${models.length === 1 ? "model" : "models"}.`;
  }

  const asking = form("inline", "Discover", discover, field("Base URL", baseUrl), field("Credential name", keyName));
  return page("Models", "Lists the models of any OpenAI-compatible provider.",
    el("div", { className: "card" }, asking, storedRefs), results);
}
