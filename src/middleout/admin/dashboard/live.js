// Outcomes, savings and limits, refreshed every two seconds.

import { api, byId, element, table } from "./shared.js";

const MOST_MODELS = 200;

function age(seconds) {
  if (seconds === null) return "";
  return seconds < 120 ? `${Math.round(seconds)} s` : `${Math.round(seconds / 60)} min`;
}

function showStatus(status) {
  const mode = !status.enabled ? "fitting is off" : status.shadow ? "shadow mode" : "fitting is on";
  byId("state").textContent = `${status.ready ? "Ready" : "Not ready"} · ${mode} · default profile ${status.profile}`;
  const shadowed = Object.entries(status.shadow_outcomes).map(([name, count]) => [`shadow: ${name}`, count]);
  const outcomes = [...Object.entries(status.outcomes), ...shadowed].sort((a, b) => b[1] - a[1]);
  byId("outcomes").replaceChildren(table(["Outcome", "Requests"], outcomes, "No requests yet."));
}

function showSavings(savings) {
  const rows = (group) => Object.entries(group).map(([name, s]) => [name, s.requests, s.messages_dropped, s.bytes_saved]);
  const header = ["Fitted", "Messages dropped", "Bytes saved"];
  byId("savings").replaceChildren(
    table(["Profile", ...header], rows(savings.by_profile), "Nothing has been fitted yet."),
    table(["Model", ...header], rows(savings.by_model), ""),
    table(["Engine", "Tokens saved"], Object.entries(savings.tokens_by_engine), ""),
  );
}

function showLimits(limits, errors) {
  const rows = limits.slice(0, MOST_MODELS).map((m) => [m.model, m.context_window, m.tier, m.tokenizer, m.source, age(m.age_seconds)]);
  const more = limits.length > MOST_MODELS ? `The first ${MOST_MODELS} of ${limits.length}; /api/limits has all.` : "";
  byId("models").replaceChildren(
    ...Object.entries(errors).map(([source, error]) => element("p", "error", `${source}: ${error}`)),
    table(["Model", "Window", "Counting", "Tokenizer", "Source", "Age"], rows, "Only the built-in table is in use."),
    more,
  );
}

export async function startLive() {
  try {
    if (!document.hidden) {
      const [status, savings, limits] = await Promise.all(["status", "savings", "limits"].map((path) => api(path)));
      showStatus(status);
      showSavings(savings);
      showLimits(limits, status.source_errors);
    }
  } catch (error) {
    byId("state").textContent = `No answer: ${error.message}`;
  }
  setTimeout(startLive, 2000);
}
