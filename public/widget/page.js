// A widget's page, in a host site's frame or by itself. It lets the guest in, then mounts Chainlit's Copilot.
import { confine } from "./confine.js";

const widget = JSON.parse(document.body.dataset.widget);
const { say } = window.sparkx;
const base = `${location.origin}/widget/${widget.id}`;
const host = parent === window ? null : new URLSearchParams(location.search).get("host");
const key = `sparkx-widget-${widget.id}`;
const [status, retry, newButton, closeButton] = ["status", "retry", "new", "close"].map((id) => document.getElementById(id));
const UNREACHABLE = say("The chat cannot be reached.", "暂时无法连接。");

// Asked for before confine() takes it away. A browser may refuse it.
const ownStorage = attempt(() => localStorage);
const tabStorage = attempt(() => sessionStorage);

function attempt(work) {
  try {
    return work();
  } catch {
    return undefined;
  }
}

// Taken out of the address, since whoever got a copy of that would be let in as this visitor.
function tokenOfLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return tabStorage?.getItem(key);
  attempt(() => {
    tabStorage.setItem(key, token);
    history.replaceState(null, "", location.pathname);
  });
  return token;
}

// What the browser kept from last time, and the host site's token.
function credentials() {
  if (!host) return { kept: ownStorage?.getItem(key), token: tokenOfLink() };
  return new Promise((resolve) => {
    addEventListener("message", ({ source, origin, data }) => source === parent && origin === host && resolve(data));
    parent.postMessage({ hello: true }, host);
  });
}

function keep(kept) {
  if (host) parent.postMessage({ keep: JSON.stringify(kept) }, host);
  else attempt(() => ownStorage.setItem(key, JSON.stringify(kept)));
}

function drawFrame() {
  const { classList, style } = document.documentElement;
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const follow = () => classList.toggle("dark", widget.theme === "auto" ? prefersDark.matches : widget.theme === "dark");
  follow();
  prefersDark.addEventListener("change", follow);
  style.setProperty("--sx-brand", widget.color);
  style.setProperty("--sx-ink", widget.ink);
  status.firstChild.textContent = say("Loading…", "正在加载…");
  retry.textContent = say("Try again", "重试");
  retry.onclick = () => location.reload();
  newButton.title = say("New conversation", "新建对话");
  newButton.onclick = () => window.clearChainlitCopilotThreadId();
  if (!host) return;
  const close = () => parent.postMessage({ close: true }, host);
  Object.assign(closeButton, { hidden: false, title: say("Close", "关闭"), onclick: close });
  // An Escape that closes one of the Copilot's dialogs has been prevented by now.
  addEventListener("keydown", (event) => event.key === "Escape" && !event.defaultPrevented && !event.isComposing && close());
}

async function enter(arrival) {
  const request = { method: "POST", credentials: "omit", headers: { "Content-Type": "application/json" }, body: JSON.stringify(arrival) };
  const reply = await fetch(`${base}/session`, request);
  const body = await reply.json();
  if (!reply.ok) throw { said: body.error?.message };
  return body;
}

function load(src) {
  return new Promise((onload, onerror) => document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror })));
}

function mount(welcome) {
  const theme = widget.theme === "auto" ? "system" : widget.theme;
  window.mountChainlitWidget({ chainlitServer: base, theme, displayMode: "sidebar", opened: true });
  // The Copilot is in a shadow root. There it gets the ancestors that the rules of sparkx.css expect.
  const copilot = window.cl_shadowRootElement;
  const shadow = copilot.getRootNode();
  const root = Object.assign(document.createElement("div"), { id: "root" });
  shadow.appendChild(document.createElement("body")).appendChild(root).append(copilot);
  shadow.prepend(document.querySelector('link[href$="/sparkx.css"]').cloneNode());
  window.sparkx.watch(shadow);
  root.style.setProperty("--sx-welcome", `"${CSS.escape(welcome)}"`);
}

async function start() {
  const { kept, token, failed } = await credentials();
  if (failed) throw { said: say("The website could not say who you are.", "网站未能确认您的身份。") };
  const before = attempt(() => JSON.parse(kept)) ?? {};
  const admitted = await enter({ origin: host, token: token || null, visitor: before.visitor });
  const remember = (conversation) => keep({ visitor: admitted.visitor ?? before.visitor, guest: admitted.guest, conversation });
  const conversation = (before.guest === admitted.guest && before.conversation) || admitted.conversation;
  remember(conversation);
  confine({ base, conversation, onConversation: remember, session: admitted.session, replies: admitted.replies });
  await load(widget.copilot);
  mount(admitted.welcome);
  status.hidden = true;
  newButton.disabled = false;
}

drawFrame();
start().catch((error) => {
  status.firstChild.textContent = error.said ?? UNREACHABLE;
  retry.hidden = false;
  if (!error.said) console.error(error);
});
