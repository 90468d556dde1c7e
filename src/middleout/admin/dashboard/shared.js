// The API, and building the page. Text only ever goes in as text nodes, never as markup.

export const byId = (id) => document.getElementById(id);
export const number = (value) => value.toLocaleString("en");

export async function api(path, method = "GET", body = undefined) {
  const response = await fetch(`api/${path}`, {
    method,
    headers: { authorization: `Bearer ${sessionStorage.getItem("token") ?? ""}` },
    body: body && JSON.stringify(body),
  });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export function fillSelect(select, options) {
  const chosen = select.selectedOptions[0]?.value;
  select.replaceChildren(...options.map(([value, label]) => new Option(label, value)));
  if (options.some(([value]) => value === chosen)) select.value = chosen;
}

export function table(header, rows, whenEmpty) {
  if (!rows.length) return element("p", "quiet", whenEmpty);
  const kinds = header.map((_, i) => (rows.some((row) => typeof row[i] === "number") ? "number" : ""));
  const show = (value) => (typeof value === "number" ? number(value) : (value ?? ""));
  const line = (tag, cells) => element("tr", "", ...cells.map((cell, i) => element(tag, kinds[i], show(cell))));
  return element("div", "table", element("table", "", line("th", header), ...rows.map((row) => line("td", row))));
}
