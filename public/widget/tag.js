// What a host site's script tag loads: a button. The chat is fetched on the first click, into a frame of its own, so
// it shares no styles, globals or cookies with the page. sparkx/chat/widget_routes.py fills in the widget.
(() => {
  const widget = $widget;
  const tag = document.currentScript;
  const server = new URL(tag.src).origin;
  const key = `sparkx-widget-${widget.id}`;
  if (!widget.origins.includes(location.origin)) {
    console.warn(`SparkX: ${location.origin} is not among this widget's origins. An admin can add it with /widget set NAME --origin ${location.origin}`);
    return;
  }

  const STYLE = `
    :host { all: initial !important; }
    button, iframe { position: fixed; right: 20px; z-index: 2147483000; border: 0; box-shadow: 0 6px 28px #0004; }
    button { bottom: 20px; width: 56px; height: 56px; padding: 15px; border-radius: 50%; cursor: pointer;
      background: ${widget.color}; color: ${widget.ink}; }
    button:focus-visible { outline: 2px solid ${widget.color}; outline-offset: 3px; }
    svg { display: block; fill: none; stroke: currentColor; stroke-width: 2; stroke-linecap: round; stroke-linejoin: round; }
    iframe { bottom: 88px; width: 400px; height: min(680px, 100% - 108px); border-radius: 16px; background: Canvas; }
    @media (max-width: 560px), (max-height: 480px) { iframe { inset: 0; width: 100%; height: 100%; border-radius: 0; } }
    @media print { button, iframe { display: none; } }`;
  const ICONS = { false: "M4 4h16v13H10l-5 4v-4H4zM8 9h8M8 13h5", true: "M5 9l7 7 7-7" };

  // Built without markup or inline styles, which a host's Content-Security-Policy may forbid.
  const host = Object.assign(document.createElement("div"), { id: key });
  const root = host.attachShadow({ mode: "open" });
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(STYLE);
  root.adoptedStyleSheets = [sheet];
  const button = root.appendChild(document.createElement("button"));
  const [svg, path] = ["svg", "path"].map((name) => document.createElementNS("http://www.w3.org/2000/svg", name));
  svg.setAttribute("viewBox", "0 0 24 24");
  button.appendChild(svg).append(path);
  button.title = widget.title;
  let frame;

  function show(isOpen) {
    if (isOpen && !frame) {
      const src = `${server}/widget/${widget.id}?host=${encodeURIComponent(location.origin)}`;
      frame = root.appendChild(Object.assign(document.createElement("iframe"), { src, title: widget.title, allow: "clipboard-write" }));
    }
    button.setAttribute("aria-expanded", isOpen);
    path.setAttribute("d", ICONS[isOpen]);
    if (!frame) return;
    frame.hidden = !isOpen;
    (isOpen ? frame : button).focus();
  }

  async function token() {
    if (!tag.dataset.tokenUrl) return tag.dataset.token;
    const reply = await fetch(tag.dataset.tokenUrl, { cache: "no-store" });
    if (reply.status === 401) return undefined;
    if (!reply.ok) throw new Error(`SparkX: ${reply.url} answered ${reply.status}`);
    return (await reply.text()).trim();
  }

  // The host's own storage: a browser that blocks third-party cookies also withholds the frame's.
  let kept = null;
  function storage(use) {
    try {
      use(localStorage);
    } catch {
      // Storage is off, so the visitor is known only until the page is left.
    }
  }

  addEventListener("message", async ({ source, origin, data }) => {
    if (!frame || source !== frame.contentWindow || origin !== server) return;
    if (data.close) show(false);
    if (data.keep) {
      kept = data.keep;
      storage((store) => store.setItem(key, kept));
    }
    if (data.hello) {
      storage((store) => (kept = store.getItem(key) ?? kept));
      const failed = (error) => (console.error(error), { failed: true });
      source.postMessage(await token().then((token) => ({ kept, token }), failed), server);
    }
  });

  button.addEventListener("click", () => show(!frame || frame.hidden));
  show(false);
  const add = () => document.getElementById(key) ?? document.body.append(host);
  if (document.body) add();
  else addEventListener("DOMContentLoaded", add);
})();
