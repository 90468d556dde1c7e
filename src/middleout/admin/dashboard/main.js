// Signing in, and starting the page's three parts.

import { startEditor } from "./editor.js";
import { startLive } from "./live.js";
import { startPreview } from "./preview.js";
import { api, byId } from "./shared.js";

async function open() {
  try {
    await api("status");
  } catch (error) {
    byId("sign-in").hidden = false;
    const refusal = sessionStorage.getItem("token") ? "That token was refused." : "";
    byId("sign-in-error").textContent = error.status === 401 ? refusal : error.message;
    return;
  }
  byId("sign-in").hidden = true;
  for (const part of document.querySelectorAll("main, nav")) part.hidden = false;
  startLive();
  await startEditor(await startPreview());
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value);
  open();
});

// A fragment reaches no server or log; it is taken out of the history at once.
const given = new URLSearchParams(location.hash.slice(1)).get("token");
if (given) {
  sessionStorage.setItem("token", given);
  history.replaceState(null, "", location.pathname);
}
open();
