// A form for each namespace. A save names the values that it started from, so none is lost.

import { call } from "../hostlatch.js";
import { control } from "./controls.js";
import { el, field, form, page } from "./dom.js";
import { isPreview, setState } from "./status.js";

const LOCKOUTS = {
  lifetime: { state: "shortened", question: "This lifetime is shorter than your own login's, so saving signs you out. You will need a new launch link. Save?" },
  host: { state: "forbidden", question: `You are using ${location.host}, which would no longer be trusted, so saving locks this page out. Save?` },
};

const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** Returns how these connection settings would end this page's login, if they would. */
async function lockoutBy({ cookieMaxAgeDays, trustedHosts }) {
  const url = new URL("../api/settings/lockout", import.meta.url);
  // Left out, the lifetime is the default, as it is when an emptied field is saved.
  if (cookieMaxAgeDays !== null) url.searchParams.set("cookieMaxAgeDays", cookieMaxAgeDays);
  for (const host of trustedHosts) url.searchParams.append("trustedHosts", host);
  const response = await fetch(url).catch(() => Promise.reject(new Error("The Host cannot be reached.")));
  if (![200, 400].includes(response.status)) throw new Error(`Not saved: the Host answered HTTP ${response.status}.`);
  const { cause, message } = await response.json();
  if (!response.ok) throw new Error(message);
  return LOCKOUTS[cause];
}

/** One field, and the value that it showed before the user's edits. */
class Setting {
  #control;
  #base;

  constructor(key, schema, value, overridden) {
    const property = schema.properties[key];
    this.key = key;
    this.label = property.title ?? key;
    this.#control = control(property, schema.$defs);
    this.#control.node.disabled = overridden;
    this.nullable = this.#control.nullable;
    this.node = field(this.label, this.#control.node, overridden ? "Set by a command-line flag." : property.description);
    this.#show(value);
  }

  get value() {
    return this.#control.read();
  }

  get isEdited() {
    return !same(this.value, this.#base);
  }

  /** Shows the Host's value with the edits made since `base`. Returns true if the two clash. */
  rebase(theirs, base = this.#base) {
    const mine = this.value;
    this.#show(theirs);
    if (same(mine, base)) return false;
    if (this.#control.isList) {
      const kept = theirs.filter((entry) => mine.includes(entry) || !base.includes(entry));
      this.#control.write([...kept, ...mine.filter((entry) => !base.includes(entry) && !kept.includes(entry))]);
      return false;
    }
    this.#control.write(mine);
    return !same(this.#base, base) && this.isEdited;
  }

  #show(value) {
    this.#control.write(value ?? null);
    this.#base = this.value;
  }
}

function namespaceCard({ ns, schema, value: held, overridden }) {
  const settings = Object.keys(schema.properties).map((key) => new Setting(key, schema, held[key], overridden.includes(key)));

  function merge(theirs) {
    held = theirs;
    const clashes = settings.filter((setting) => setting.rebase(held[setting.key]));
    return new Error([
      "Not saved: these settings were changed elsewhere. The form now shows those changes with yours.",
      ...clashes.map(({ key, label }) => `Yours would replace ${JSON.stringify(held[key])} in “${label}”.`),
      "Check it, and save again.",
    ].join(" "));
  }

  async function save() {
    const sent = Object.fromEntries(settings.map(({ key, value }) => [key, value]));
    const edited = settings.filter(({ isEdited }) => isEdited);
    const patch = Object.fromEntries(edited.map(({ key, value }) => [key, value]));
    const clear = edited.filter(({ value, nullable }) => value === null && nullable).map(({ key }) => key);
    const lockout = ns === "connection" && !isPreview && (await lockoutBy(sent));
    if (lockout && !confirm(lockout.question)) throw new Error("Not saved.");
    try {
      ({ value: held } = await call("settings/update", { ns, patch, clear, expected: held }));
    } catch (error) {
      throw error.code === "settings/conflict" ? merge(error.details.value) : error;
    }
    for (const setting of settings) setting.rebase(held[setting.key], sent[setting.key]);
    if (lockout) setState(lockout.state);
    return "Saved.";
  }

  return el("section", { className: "card", "aria-label": ns },
    el("h2", {}, ns),
    schema.description && el("p", { className: "intro" }, schema.description),
    form("stacked", "Save", save, ...settings.map(({ node }) => node)));
}

export async function settingsView() {
  const { namespaces } = await call("settings/describe");
  return page("Settings", "Changes apply at once, with no restart.", ...namespaces.map(namespaceCard));
}
