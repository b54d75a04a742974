// What the page needs besides Chainlit's own script and the elements in elements/.

// Screen readers and the choice of Han glyphs both follow this attribute.
document.documentElement.lang = navigator.language.toLowerCase().startsWith("zh") ? "zh-CN" : "en";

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

  // An element cannot import another, so it is given that one's code to render.
  elementCode: (name) => fetch(`/public/elements/${name}.jsx`).then((reply) => reply.text()),

  // Whether buttons must wait, given Chainlit's `useChatData()` and `useChatSession()`. After a reload the picker turns to
  // the conversation's agent, and the page then replaces its connection. A click on the old one could be lost.
  isBusy({ loading, connected }, { session, chatProfile }) {
    return loading || !connected || (!this.isWidget && session.socket.auth.chatProfile !== encodeURIComponent(chatProfile ?? ""));
  },

  // An address at which an <img> or a link finds one of the reader's files. A widget has another way.
  fetched: async (address) => address,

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
