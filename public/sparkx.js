// What the page needs besides Chainlit's own script and the elements in elements/.

// Screen readers and the choice of Han glyphs both follow this attribute.
document.documentElement.lang = navigator.language.toLowerCase().startsWith("zh") ? "zh-CN" : "en";

// Chainlit sets the theme only after it has drawn the page, which would first show in Chainlit's own colours.
if (window.theme) {
  const chosen = localStorage.getItem("vite-ui-theme");
  const variant = chosen === "dark" || (chosen === "system" && matchMedia("(prefers-color-scheme: dark)").matches) ? "dark" : "light";
  document.documentElement.classList.add(variant);
  for (const variable of Object.entries(window.theme[variant])) document.documentElement.style.setProperty(...variable);
}

window.sparkx = {
  components: {},

  // What each Agents element found, by its id. It outlives the element, which the page may draw anew.
  newAgents: {},

  say: (en, zh) => (document.documentElement.lang === "en" ? en : zh),

  // Chainlit evaluates an element's file again whenever the chat changes, and React would see a new component and
  // drop its state, such as a half-filled form. So the first evaluation is the one that is kept.
  stable(name, component) {
    return (this.components[name] ??= component);
  },

  // Chainlit sizes the gap under the last message before its elements are drawn, and again only on a resize.
  relayout() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => dispatchEvent(new Event("resize")));
  },

  // Chainlit moves to a new conversation's address only from its sidebar, which a phone keeps out of the page. Without
  // this, a reload would open an empty chat. Its router is not told, since that would clear a half-typed question.
  moveTo(threadId) {
    const isNew = ["/", this.movedTo].includes(location.pathname);
    if (this.isWidget || !threadId || !isNew || document.querySelector("#thread-history")) return;
    history.replaceState(history.state, "", (this.movedTo = `/thread/${threadId}`));
  },

  // An element cannot import another, so it is given that one's code to render.
  elementCode: (name) => fetch(`/public/elements/${name}.jsx`).then((reply) => reply.text()),

  // Whether buttons must wait, given Chainlit's `useChatData()` and `useChatSession()`. After a reload the picker turns to
  // the conversation's agent, and the page then replaces its connection. A click on the old one could be lost.
  isBusy({ loading, connected }, { session, chatProfile }) {
    return loading || !connected || (!this.isWidget && session.socket.auth.chatProfile !== encodeURIComponent(chatProfile ?? ""));
  },

  // An address at which an <img> or a link finds one of the reader's files. A widget has another way.
  fetched: async (address) => address,

  // Mends Chainlit's page after each change. `root` is the document, or the shadow root that holds a widget's chat.
  async watch(root) {
    const [{ reword }, { keepFocus }] = await Promise.all([import("/public/words.js"), import("/public/focus.js")]);
    const refocus = keepFocus(root);
    let timer;
    const mend = () => {
      timer = undefined;
      reword(root);
      refocus();
    };
    const soon = () => (timer ??= setTimeout(mend, 100));
    new MutationObserver(soon).observe(root, { childList: true, subtree: true, attributeFilter: ["disabled"] });
    // A widget that is opened again has lost its focus too.
    addEventListener("focus", soon);
    mend();
  },

  // An element can import only what Chainlit lists.
  graphLayout: () => import("/public/graph-layout.js"),

  // A value for Chainlit's `sideViewState` that shows the Source element.
  sourceView(chunkId, quote = "") {
    const element = { id: `source-${chunkId}`, type: "custom", name: "Source", display: "side" };
    return { title: this.say("Source", "来源"), elements: [{ ...element, props: { chunkId, quote } }] };
  },
};

// A citation marker is a link to #cite-N, and does what chip N under the same answer does.
document.addEventListener("click", (event) => {
  // In a widget, `target` is only the host of a shadow root.
  const marker = event.composedPath()[0].closest?.('a[href^="#cite-"]');
  if (!marker) return;
  event.preventDefault();
  const n = Number(marker.hash.slice("#cite-".length));
  marker.closest(".ai-message")?.querySelector(`.sx-chip[data-n="${n}"]`)?.click();
});


// Chainlit draws a whole answer again for each piece of it. A slow phone would fall ever further behind and never get to
// a tap on Stop, so pieces are joined while the page rests, for twice as long as it took to draw the last.
{
  const PIECE = '42["stream_token",';
  const [FRAME_MS, LONGEST_REST_MS] = [16, 1000];

  const paced = (deliver) => {
    let held, isResting;
    const flush = () => {
      if (held) deliver({ data: `${PIECE}${JSON.stringify(held)}]` });
      held = undefined;
    };
    const draw = () => {
      isResting = Boolean(held);
      if (!held) return;
      const began = performance.now();
      flush();
      // This timer is late by as long as the drawing takes.
      setTimeout(() => setTimeout(draw, Math.min(2 * (performance.now() - began), LONGEST_REST_MS)), FRAME_MS);
    };
    return (event) => {
      const piece = typeof event.data === "string" && event.data.startsWith(PIECE) && JSON.parse(event.data.slice(PIECE.length, -1));
      if (!piece || piece.id !== held?.id) flush();
      if (!piece) return deliver(event);
      held = { ...piece, token: (held?.token ?? "") + piece.token };
      if (!isResting) draw();
    };
  };

  window.WebSocket = class extends WebSocket {
    set onmessage(deliver) {
      super.onmessage = deliver && paced(deliver);
    }
  };
}

if (!document.body.dataset.widget) window.sparkx.watch(document);
