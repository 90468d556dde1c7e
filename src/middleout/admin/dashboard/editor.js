// Changing profiles and exclusions. Every change is an override of the config file.

import { api, byId, element, fillSelect, table } from "./shared.js";

export async function startEditor(onProfiles) {
  let known;

  function showProfile() {
    const name = byId("profile-choice").value;
    const { source, definition } = known.profiles[name];
    const isBuiltIn = source === "built-in"; // which can be built on, but not changed
    byId("profile-name").value = isBuiltIn ? `my-${name}` : name;
    const start = { base: name, engines: known.profiles[name].resolved.engines ?? [] };
    byId("profile-definition").value = JSON.stringify(isBuiltIn ? start : definition, null, 2);
    byId("profile-reset").disabled = source !== "override";
  }

  function showOverrides(settings) {
    const rows = Object.entries(settings.overrides).map(([key, value]) => {
      const remove = element("button", "", "Remove");
      remove.type = "button";
      remove.addEventListener("click", () => save(() => ({ [key]: null })));
      return [remove, key, JSON.stringify(value)];
    });
    const problem = settings.overrides_error ? [element("p", "error", settings.overrides_error)] : [];
    byId("overrides").replaceChildren(table(["", "Key", "Value"], rows, "None: the file is in force as it is."), ...problem);
  }

  async function load(chosen) {
    known = await api("profiles");
    byId("revision").textContent = `revision ${known.revision}`;
    fillSelect(byId("profile-choice"), Object.entries(known.profiles).map(([name, p]) => [name, `${name} (${p.source})`]));
    const wanted = chosen ?? known.default;
    if (wanted in known.profiles) byId("profile-choice").value = wanted;
    byId("exclusions").value = known.exclusions.join("\n");
    showProfile();
    showOverrides(await api("settings"));
    await onProfiles(Object.keys(known.profiles));
  }

  async function save(changes, chosen = byId("profile-choice").value) {
    const told = byId("edit-result");
    try {
      await api("settings", "PATCH", { changes: changes(), revision: known.revision });
      await load(chosen);
      [told.className, told.textContent] = ["", `Saved as revision ${known.revision}.`];
    } catch (error) {
      if (error.status === 409) await load(chosen);
      [told.className, told.textContent] = ["error", `Not saved: ${error.message}`];
    }
  }

  const on = (id, kind, action) => byId(id).addEventListener(kind, (event) => (event.preventDefault(), action()));
  on("profile-choice", "change", showProfile);
  on("profile-default", "click", () => save(() => ({ profile: byId("profile-choice").value })));
  on("profile-reset", "click", () => save(() => ({ profiles: { [byId("profile-choice").value]: null } })));
  on("profile-form", "submit", () => {
    const name = byId("profile-name").value.trim();
    save(() => ({ profiles: { [name]: JSON.parse(byId("profile-definition").value) } }), name);
  });
  on("exclusions-form", "submit", () => {
    save(() => ({ exclusions: byId("exclusions").value.split("\n").map((line) => line.trim()).filter(Boolean) }));
  });
  await load();
}
