// One request under two profiles, as bars of messages against the window.

import { api, byId, element, fillSelect, number } from "./shared.js";

const AS_SENT = "";
const ROWS_AT_ONCE = 500;
const TYPING_PAUSE_MS = 300;

function bar(parts, scale, caption) {
  const made = element("div", "bar");
  for (const { fate, tokens, title } of parts.filter((part) => part.tokens > 0)) {
    const segment = element("span", fate);
    segment.style.width = `${(100 * tokens) / scale}%`;
    segment.title = `${title}: ${number(tokens)} tokens, ${fate}`;
    made.append(segment);
  }
  return [made, element("p", "", caption)];
}

function bars(preview) {
  const limit = preview.context_window;
  const scale = Math.max(preview.tokens_before, limit ?? 0);
  const parts = (key) => preview.messages.map((m) => ({ fate: m.fate, tokens: m[key], title: `#${m.index} ${m.role}` }));
  const withRest = (messages, total) => {
    const rest = total - messages.reduce((sum, part) => sum + part.tokens, 0);
    return [{ fate: "added", tokens: rest, title: "tools and additions" }, ...messages];
  };
  const made = [
    ...bar(withRest(parts("tokens"), preview.tokens_before), scale, `Before: ${number(preview.tokens_before)} tokens`),
    ...bar(withRest(parts("tokens_after"), preview.tokens_after), scale, `After: ${number(preview.tokens_after)} tokens`),
  ];
  if (!limit) return made;
  const marker = element("div", limit < scale * 0.3 ? "limit early" : "limit", element("span", "", `window ${number(limit)}`));
  marker.style.width = `${(100 * limit) / scale}%`;
  return [...made, marker];
}

// Control characters, such as a terminal's escapes, as their printable pictures.
const visible = (text) => text?.replace(/[\0-\x08\x0b-\x1f]/g, (c) => String.fromCharCode(0x2400 + c.charCodeAt(0)));

function row({ index, role, fate, tokens, tokens_after, ...message }) {
  const [before, after] = [message.before, message.after].map(visible);
  const size = fate === "shrunk" ? `${number(tokens)} → ${number(tokens_after)}` : tokens ? number(tokens) : "";
  const cells = [["quiet", index], ["", role], ["fate", fate], ["", size], ["quiet", before.slice(0, 120)]];
  const details = element("details", fate, element("summary", "", ...cells.map(([kind, text]) => element("span", kind, text))));
  const texts = after ? ["Before", element("pre", "", before), "After", element("pre", "", after)] : [element("pre", "", before)];
  details.addEventListener("toggle", () => details.append(...texts), { once: true });
  return details;
}

function appendRows(list, messages) {
  list.append(...messages.slice(0, ROWS_AT_ONCE).map(row));
  if (messages.length <= ROWS_AT_ONCE) return;
  const more = element("button", "", `${number(messages.length - ROWS_AT_ONCE)} more`);
  more.addEventListener("click", () => {
    more.remove();
    appendRows(list, messages.slice(ROWS_AT_ONCE));
  });
  list.append(more);
}

function verdict(preview) {
  if (preview.outcome !== "fitted") return preview.reason;
  const gone = preview.messages.filter((m) => m.tokens_after === 0).length;
  const saved = Object.entries(preview.savings).map(([engine, tokens]) => `${engine} saved ${number(tokens)} tokens`);
  const steps = (preview.headers["x-middle-out-steps"] ?? "").split(",").filter((step) => step && !(step in preview.savings));
  const kept = `kept ${preview.messages.length - gone} of ${preview.messages.length} messages`;
  return `Fitted within ${number(preview.target_input_tokens)} tokens: ${[kept, ...saved, ...steps].join(", ")}.`;
}

function makeSide() {
  const side = byId("side").content.firstElementChild.cloneNode(true);
  const [select, told, chart, list] = ["select", ".verdict", ".bars", ".messages"].map((part) => side.querySelector(part));
  let latest = 0;

  async function refresh() {
    const mine = ++latest;
    const asked = { request: byId("request").value, profile: select.value || null, window: byId("window").valueAsNumber || null };
    const preview = await api("preview", "POST", asked).catch((error) => error);
    if (mine !== latest) return;
    const failed = preview instanceof Error;
    told.className = failed ? "verdict error" : "verdict";
    told.textContent = failed ? preview.message : verdict(preview);
    chart.replaceChildren(...(failed || !preview.messages.length ? [] : bars(preview)));
    list.replaceChildren();
    if (failed) return;
    const added = preview.added.map((before) => ({ index: "+", role: "", fate: "added", before }));
    appendRows(list, [...preview.messages, ...added]);
  }

  select.addEventListener("change", refresh);
  byId("sides").append(side);
  return { select, refresh };
}

/** Gives a function that takes the profiles' names, and draws both sides again. */
export async function startPreview() {
  const sides = [makeSide(), makeSide()];
  const refresh = () => Promise.all(sides.map((side) => side.refresh()));
  const samples = await api("samples");
  fillSelect(byId("sample"), [...samples.map((sample, i) => [`${i}`, sample.name]), ["", "Your own"]]);

  function useSample() {
    const sample = samples[byId("sample").value];
    byId("request").value = sample?.request ?? "";
    byId("window").value = sample?.window ?? "";
  }

  let typing;
  function onInput(event) {
    if (event.target.id === "request" && byId("sample").value) {
      // A sample's window would mislead about a request of the user's own.
      if (byId("window").valueAsNumber === samples[byId("sample").value].window) byId("window").value = "";
      byId("sample").value = "";
    }
    clearTimeout(typing);
    typing = setTimeout(refresh, TYPING_PAUSE_MS);
  }

  byId("sample").addEventListener("change", () => (useSample(), refresh()));
  for (const id of ["request", "window"]) byId(id).addEventListener("input", onInput);
  useSample();
  return (names) => {
    sides.forEach(({ select }, i) => {
      const isNew = !select.options.length;
      fillSelect(select, [[AS_SENT, "as the request path would"], ...names.map((name) => [name, name])]);
      if (isNew) select.value = ["middle-out", "agent"][i];
    });
    return refresh();
  };
}
