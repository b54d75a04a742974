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

// Chainlit's icon buttons have no names for a screen reader, or only English ones.
{
  const names = [
    ["#sidebar-trigger-button, [data-sidebar=rail]", "Conversations", "对话列表"],
    ["#search-chats-button", "Find a conversation", "查找对话"],
    ["#new-chat-button", "Start a conversation", "新建对话"],
    ["#theme-toggle", "Light or dark", "浅色或深色"],
    ["#upload-button", "Attach", "添加附件"],
    ["#chat-submit", "Send", "发送"],
    ["#stop-button", "Stop", "停止"],
    [".positive-feedback-off, .positive-feedback-on", "Helpful", "有帮助"],
    [".negative-feedback-off, .negative-feedback-on", "Not helpful", "没有帮助"],
    ["button:not(.sx-button):has(> .lucide-copy)", "Copy this text", "复制这段文字"],
    ["#side-view-title > button, [role=dialog] > button:has(> .sr-only)", "Close", "关闭"],
    ["#thread-options", "Rename or remove", "重命名或移除"],
  ];
  let timer;
  const name = () => {
    timer = undefined;
    for (const [selector, en, zh] of names) {
      for (const button of document.querySelectorAll(selector)) button.ariaLabel = window.sparkx.say(en, zh);
    }
  };
  new MutationObserver(() => (timer ??= setTimeout(name, 200))).observe(document.documentElement, { childList: true, subtree: true });
}
