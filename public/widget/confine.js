// Chainlit's Copilot expects a login cookie and localStorage. A guest must use neither: in a frame the browser may
// withhold both, and on SparkX's own origin they are those of whoever is logged in. This page holds nothing else, so
// the Copilot is given stand-ins for the three things through which it reaches out.
const THREAD = "chainlit-copilot-thread-id";
const CONNECT = "40";
const REFUSED = "44";
const SETTLED_MS = 30_000;

function memory(onSet) {
  const items = new Map();
  return {
    getItem: (name) => items.get(name) ?? null,
    removeItem: (name) => items.delete(name),
    setItem(name, value) {
      items.set(name, String(value));
      onSet?.(name, value);
    },
  };
}

export function confine({ base, session, replies, conversation, onConversation }) {
  const storage = memory((name, value) => name === THREAD && onConversation(JSON.parse(value)));
  Object.defineProperties(window, { localStorage: { value: storage }, sessionStorage: { value: memory() } });
  if (conversation) storage.setItem(THREAD, JSON.stringify(conversation));

  const realFetch = window.fetch;
  window.fetch = async (address, options = {}) => {
    const url = new URL(address, location.href);
    if (url.origin !== location.origin) return realFetch(address, options);
    const path = url.pathname.replace(new URL(base).pathname, "");
    if (path in replies) return new Response(JSON.stringify(replies[path]));
    if (path.startsWith("/public/")) return realFetch(path, { credentials: "omit" });
    const headers = { ...options.headers, Authorization: `Bearer ${session}` };
    const reply = await realFetch(base + path + url.search, { ...options, headers, credentials: "omit" });
    if (reply.status === 401) location.reload();
    return reply;
  };

  // Polling would need a cookie to find the same server again.
  window.transports = ["websocket"];
  window.WebSocket = class extends WebSocket {
    constructor(address, protocols) {
      super(address.replace(new URL(base).pathname, ""), protocols);
      // A reload begins a new session, or says why there is none. Not at once, so that it cannot go round in circles.
      this.addEventListener("message", ({ data }) => {
        if (String(data).startsWith(REFUSED)) setTimeout(() => location.reload(), SETTLED_MS - performance.now());
      });
    }

    // The session goes in Socket.IO's greeting, where no proxy logs it.
    send(packet) {
      const greeting = () => ({ guestSession: session, threadId: JSON.parse(storage.getItem(THREAD)) });
      super.send(String(packet).startsWith(CONNECT) ? CONNECT + JSON.stringify(greeting()) : packet);
    }
  };

  // The Copilot has no router, and says so in the site's console each time it draws.
  const warn = console.warn;
  console.warn = (...words) => words[0] === "Could not parse query parameters" || warn(...words);

  // An <img> or a link cannot send the header. As a data: address, an SVG can never run as a page of this origin.
  window.sparkx.isWidget = true;
  window.sparkx.fetched = async (address) => {
    const reply = await fetch(address);
    if (!reply.ok) throw new Error(reply.statusText);
    const blob = await reply.blob();
    if (!blob.type.includes("svg")) return URL.createObjectURL(blob);
    return new Promise((resolve) => Object.assign(new FileReader(), { onload: ({ target }) => resolve(target.result) }).readAsDataURL(blob));
  };
}
