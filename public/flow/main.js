// The flow editor: its bar and tabs, and what ties its parts together.
import { Canvas } from "./canvas.js";
import { Draft } from "./draft.js";
import { focusSettings, listenToKeys } from "./keys.js";
import { button, byId, fill, flowName, h, icon, iconButton, language, request, say } from "./page.js";
import { drawPalette } from "./palette.js";
import { drawNotes, drawSettings } from "./settings.js";
import { Testing } from "./testing.js";

document.documentElement.lang = language === "zh" ? "zh-CN" : "en";
document.title = `${flowName} · SparkX`;
// The chat keeps its theme under this key.
document.documentElement.style.colorScheme = { dark: "dark", system: "light dark" }[localStorage.getItem("vite-ui-theme")] ?? "light";

function announce(...content) {
  const banner = byId("banner");
  banner.hidden = !content.length;
  fill(banner, content, iconButton("x", say("Close", "关闭"), () => announce()));
}

fill(byId("bar"), h("small", { role: "status" }, say("Loading…", "正在加载…")));
const opened = await request("").catch((error) => {
  fill(document.body, h("p", { className: "refusal" }, error.message, " ", h("a", { href: "/" }, say("Go to the chat", "前往聊天"))));
});
if (opened) edit(new Draft(opened));

function edit(draft) {
  let tab = "settings";
  const selected = () => canvas.selected?.node;
  const settle = (draw) => draw(byId("settings"), draft, canvas, selected());
  const canvas = new Canvas(draft, byId("canvas"), byId("minimap"), (name) => {
    settle(drawSettings);
    if (name) show("settings");
  });
  const testing = new Testing(byId("test"), draft, (visited) => {
    canvas.visited = visited;
    canvas.draw();
    settle(drawNotes);
  });

  function show(chosen) {
    tab = chosen;
    const count = draft.faults.length;
    const labels = { settings: say("Settings", "设置"), test: say("Test run", "试运行"), faults: say("Faults", "问题") };
    fill(byId("tabs"), Object.entries(labels).map(([id, label]) => {
      Object.assign(byId(id), { hidden: id !== tab, ariaLabel: label });
      return h("button", { role: "tab", "aria-selected": id === tab, onclick: () => show(id) },
        label, id === "faults" && count > 0 && h("span", { className: "count" }, count));
    }));
  }

  function drawFaults() {
    const goTo = (node) => (event) => {
      canvas.select(node && { node });
      canvas.reveal(node);
      if (node && !event.detail) focusSettings();
    };
    fill(byId("faults"),
      draft.faults.map(({ node, message }) =>
        h("button", { className: "problem", onclick: goTo(node) }, h("strong", null, node ?? say("This flow", "此流程")), message)),
      !draft.faults.length && h("p", null, icon("check"), " ", say("No fault was found.", "没有发现问题。")));
  }

  async function publish() {
    try {
      await draft.save();
      if (draft.faults.length) return show("faults");
      await draft.publish();
      announce(say(`Version ${draft.published} is published. Choose it in the chat's picker.`, `版本 ${draft.published} 已发布，可在聊天页面的选择器中选用。`),
        h("a", { href: "/", target: "_blank" }, say("Open the chat", "打开聊天")));
    } catch (error) {
      if (!draft.problem) announce(error.message);
    }
  }

  const [saved, version] = [h("small", { role: "status" }), h("span", { className: "version" })];
  const [undo, redo] = [iconButton("undo-2", say("Undo", "撤销"), draft.undo), iconButton("redo-2", say("Redo", "重做"), draft.redo)];
  function drawState() {
    const isBusy = draft.isDirty || draft.isSaving;
    saved.textContent = draft.problem ? say("Not saved", "未保存") : isBusy ? say("Saving…", "正在保存…") : say("Draft saved", "草稿已保存");
    version.textContent = !draft.published ? say("Not published", "未发布")
      : say(`Version ${draft.published}`, `版本 ${draft.published}`) + (draft.isChanged ? say(", changed since", "，有新修改") : "");
    [undo.disabled, redo.disabled] = [!draft.past.length, !draft.future.length];
  }

  fill(byId("bar"),
    h("a", { href: "/", title: say("Go to the chat", "前往聊天") }, h("img", { src: "/public/favicon.svg", alt: "SparkX" })),
    h("h1", null, draft.name), version, saved,
    button("YAML", () => editYaml(draft), "", "braces"),
    button(say("Test", "试运行"), () => (show("test"), testing.input.focus()), "", "play"),
    button(say("Publish", "发布"), publish, "primary"));
  fill(byId("tools"), undo, redo, h("hr"),
    iconButton("network", say("Arrange", "自动布局"), () => canvas.arrange()), h("hr"),
    iconButton("zoom-out", say("Zoom out", "缩小"), () => canvas.graph.zoom(-0.1, { minScale: 0.25 })),
    iconButton("zoom-in", say("Zoom in", "放大"), () => canvas.graph.zoom(0.1, { maxScale: 1.6 })),
    iconButton("maximize", say("Fit", "适应窗口"), () => canvas.fit()));
  drawPalette(byId("palette"), draft.kinds, canvas, byId("canvas"));

  draft.addEventListener("flow", ({ detail }) => {
    canvas.visited = null;
    canvas.draw();
    if (!detail.isTyping) settle(drawSettings);
    drawState();
  });
  let told;
  draft.addEventListener("saved", () => {
    const choices = draft.problem?.status === 409 && [
      button(say("Reload", "刷新"), () => ((draft.isDirty = false), location.reload())),
      button(say("Save mine", "保存我的版本"), () => draft.overwrite().catch(() => {})),
    ];
    if (draft.problem || told) announce(...(draft.problem ? [draft.problem.message, choices] : []));
    told = draft.problem;
    canvas.draw();
    [() => settle(drawNotes), drawState, drawFaults, () => show(tab)].forEach((draw) => draw());
  });
  addEventListener("beforeunload", (event) => (draft.isDirty || draft.isSaving) && event.preventDefault());
  listenToKeys(draft, canvas, () => announce());
  request("/tools").then((tools) => Object.assign(draft, { tools, choices: { ...draft.choices, tools: Object.keys(tools) } }), console.warn);
  settle(drawSettings);
  draft.dispatchEvent(new Event("saved"));
}

async function editYaml(draft) {
  await draft.save().catch(() => {});
  const [dialog, problem] = [byId("yaml"), h("p", { className: "problem", role: "alert", hidden: true })];
  const text = h("textarea", { className: "code", value: draft.text, spellcheck: false, wrap: "off", "aria-label": "YAML" });
  const apply = () =>
    draft.replaceText(text.value).then(() => dialog.close(), (error) => Object.assign(problem, { hidden: false, textContent: error.message }));
  const download = () => {
    const href = URL.createObjectURL(new Blob([text.value], { type: "application/yaml" }));
    h("a", { href, download: `${draft.name}.yaml` }).click();
  };
  fill(dialog, text, problem, h("div", { className: "reply" },
    button(say("Download", "下载"), download), button(say("Cancel", "取消"), () => dialog.close()), button(say("Apply", "应用"), apply, "primary")));
  dialog.showModal();
}
