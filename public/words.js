// What Chainlit's page leaves unnamed for a screen reader, or says only in English.
const { say } = window.sparkx;

const NAMES = [
  ["#sidebar-trigger-button, [data-sidebar=rail]", "Conversations", "对话列表"],
  ["#search-chats-button", "Find a conversation", "查找对话"],
  ["#new-chat-button", "Start a conversation", "新建对话"],
  ["#theme-toggle", "Light or dark", "浅色或深色"],
  ["#user-nav-button", "Account", "账号"],
  ["#chat-profiles", "Agent", "智能体"],
  ["#upload-button", "Attach", "添加附件"],
  ["#chat-submit", "Send", "发送"],
  ["#stop-button", "Stop", "停止"],
  ["button:has(> .lucide-arrow-down)", "Go to the end", "跳到末尾"],
  [".positive-feedback-off, .positive-feedback-on", "Helpful", "有帮助"],
  [".negative-feedback-off, .negative-feedback-on", "Not helpful", "没有帮助"],
  ["button:not(.sx-button):has(> .lucide-copy)", "Copy this text", "复制这段文字"],
  ["#side-view-title > button, [role=dialog] > button:has(> .sr-only)", "Close", "关闭"],
  ["[data-panel-resize-handle-id]", "Width of the side panel", "侧栏宽度"],
  ["#thread-options", "Rename or remove", "重命名或移除"],
  ["#password + button", "Show or hide what is typed", "显示或隐藏输入内容"],
];

// `$1` is the server's reason, which is in the reader's language already.
const TOASTS = [
  [/^(?:Couldn't resume chat|Failed to load thread): (.+)/s, "$1", "$1"],
  [/^Couldn't resume chat$/, "This conversation could not be opened. Reload the page.", "无法打开此对话，请刷新页面。"],
  [/^Failed to copy: .*/s, "The browser does not allow copying here. Select the text, then copy it.", "浏览器不允许在此复制。请选中文字后再复制。"],
  [/^File is larger than \d+ MB$/, "A file is too large. Split it, or ask the operator to raise SPARKX_MAX_FILE_MB.", "文件过大。请拆分，或请运维人员调高 SPARKX_MAX_FILE_MB。"],
  [/^Too many files$/, "That is too many files for one message. Send them in several.", "一条消息中的文件过多，请分几次发送。"],
  [/^Error fetching threads: .*/s, "The conversations could not be searched. Try again.", "无法查找对话，请重试。"],
  [/^(?:TypeError: )?(?:Failed to fetch|Load failed|NetworkError).*/s, "SparkX cannot be reached. Try again.", "无法连接 SparkX，请重试。"],
  [/^(?:Bad Request|Unauthorized|Forbidden|Not Found|Conflict|Too Many Requests|Internal Server Error|Service Unavailable): (.+)/s, "$1", "$1"],
];

export function reword(root) {
  for (const [selector, en, zh] of NAMES) {
    for (const control of root.querySelectorAll(selector)) control.ariaLabel = say(en, zh);
  }
  for (const picture of root.querySelectorAll("#welcome-screen img:not([alt])")) picture.alt = "";
  root.querySelector("#upload-button")?.removeAttribute("role");
  for (const title of root.querySelectorAll("[data-sonner-toast] [data-title]")) {
    // React holds on to the text node, so that is changed and not replaced.
    const text = document.createTreeWalker(title, NodeFilter.SHOW_TEXT).nextNode();
    if (text) text.data = TOASTS.reduce((said, [pattern, en, zh]) => said.replace(pattern, say(en, zh)), text.data);
  }
}
