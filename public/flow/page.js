// Building elements, and talking to the server. People's text only ever becomes a text node.

export const language = navigator.language.toLowerCase().startsWith("zh") ? "zh" : "en";
export const say = (en, zh) => (language === "zh" ? zh : en);
export const flowName = new URLSearchParams(location.search).get("flow") ?? "";
export const byId = (id) => document.getElementById(id);

// A key that the element has as a property is set as one, and any other as an attribute.
export function h(tag, properties, ...children) {
  const element = document.createElement(tag);
  for (const [key, value] of Object.entries(properties ?? {})) {
    if (value === undefined || value === null) continue;
    if (key in element && key !== "list") element[key] = value;
    else element.setAttribute(key, value);
  }
  return fill(element, children);
}

// A control that had the focus leaves it to the one that takes its place.
export function fill(element, ...children) {
  const focused = document.activeElement;
  const place = element.contains(focused) ? controlsOf(element).indexOf(focused) : -1;
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  if (place >= 0) controlsOf(element).slice(0, place + 1).at(-1)?.focus({ preventScroll: true });
  return element;
}

const controlsOf = (element) => [...element.querySelectorAll("a, button, input, select, textarea, summary")];

export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  use.setAttribute("href", `vendor/icons.svg#${name}`);
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  return fill(svg, use);
}

export const button = (label, onclick, style = "", picture = "") =>
  h("button", { type: "button", className: style, onclick }, picture && icon(picture), label);

export const iconButton = (picture, label, onclick) =>
  h("button", { type: "button", className: "bare", title: label, "aria-label": label, onclick }, icon(picture));

// With a body it is a POST. The error of a refusal has the server's words and its `status`.
export async function request(path, body) {
  const headers = { "Accept-Language": language, "Content-Type": "application/json" };
  const sent = body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers };
  const unreachable = say("SparkX does not answer. Check the connection.", "SparkX 没有响应，请检查网络。");
  const response = await fetch(`/chat/flows/${encodeURIComponent(flowName)}${path}`, sent).catch(() => {
    throw new Error(unreachable);
  });
  const data = await response.json().catch(() => null);
  if (response.ok) return data;
  const refused = response.status === 422 ? say("That is too long, or not valid.", "内容过长或无效。") : unreachable;
  throw Object.assign(new Error(data?.error?.message ?? refused), { status: response.status });
}

export const duration = (milliseconds) =>
  milliseconds < 1000 ? `${Math.round(milliseconds)} ms` : `${(milliseconds / 1000).toFixed(1)} s`;
