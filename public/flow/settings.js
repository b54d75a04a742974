// The panel for the selected node, or for the flow itself.
import { checkbox, formOf } from "./form.js";
import { fill, h, iconButton, say } from "./page.js";
import * as nodes from "./nodes.js";
import { valuesOf } from "./testing.js";

const folded = (fields) => h("details", null, h("summary", null, say("More", "更多")), fields);

export function drawSettings(panel, draft, canvas, name) {
  const context = {
    change: (edit, field) => draft.change(edit, field),
    variables: () => draft.variables[name] ?? ["input"],
    choices: (kind) => draft.choices[kind] ?? [],
  };
  const node = name && draft.flow.nodes[name];
  if (!node) {
    const form = formOf(draft.heading, draft.flow, context);
    const help = say(
      "Choose a node to set it up. Press a kind of node to add one after it, or drag one in. To connect two, drag from a dot, or use “Leads to”.",
      "选中节点即可设置。点击一种节点可添加到它之后，也可直接拖入。连接节点时，从圆点拖动，或使用“下一步”。",
    );
    return fill(panel, h("h2", null, say("This flow", "此流程")), h("p", null, help), form.usual, folded(form.folded));
  }
  const kind = draft.kindOf(node);
  let ports = nodes.portsOf(node, kind);
  const ways = h("div", { className: "rows" });
  const drawWays = () => fill(ways, nodes.exitsOf(node, kind).map((port) => way(draft, canvas, name, port)));
  const change = (edit, field) =>
    draft.change(() => {
      edit();
      const now = nodes.portsOf(node, kind);
      // While a name is being typed it may be empty, or another's. The edges wait until it is neither.
      if (now.includes("") || new Set(now).size < now.length || (now.length > 1 && now.includes("error"))) return;
      nodes.followPorts(node, ports, now);
      ports = now;
      drawWays();
    }, field);
  const form = kind ? formOf(kind.schema, node, { ...context, change, definitions: kind.schema.$defs }) : { usual: [], folded: [] };
  const onError = checkbox(say("Has a branch for errors", "启用出错分支"), Boolean(node.on_error), (isOn) => {
    draft.change(() => (isOn ? (node.on_error = []) : delete node.on_error), "on_error");
    drawWays();
  });
  const leadsTo = say("Leads to", "下一步");
  fill(panel,
    heading(draft, canvas, name),
    h("p", null, kind && `${kind.label} · ${kind.about}`),
    h("div", { className: "notes" }),
    nameField(draft, canvas, name),
    form.usual,
    h("div", { className: "field", role: "group", "aria-label": leadsTo }, h("label", null, leadsTo), drawWays()),
    node.kind !== "start" && [onError, folded(form.folded)],
    h("div", { className: "last" }));
  if (node.kind === "tool") offerArguments(panel, draft, node);
  drawNotes(panel, draft, canvas, name);
}

// These change while somebody types, so they are drawn apart from the fields.
export function drawNotes(panel, draft, canvas, name) {
  const [notes, last, step] = [panel.querySelector(".notes"), panel.querySelector(".last"), canvas.visited?.steps.get(name)];
  if (!notes) return;
  fill(notes, draft.faults.filter((each) => each.node === name).map((each) => h("p", { className: "problem" }, each.message)));
  fill(last, step && [h("h3", null, say("In the last test", "上次试运行")), valuesOf(step)]);
}

// The edges from one port, for whoever cannot drag.
function way(draft, canvas, name, port) {
  const all = draft.flow.nodes;
  const [targets, titleOf] = [() => nodes.targetsOf(all[name], port), (each) => String(all[each]?.title || each)];
  const summary = h("summary");
  const tell = () => fill(summary, `${nodes.portLabel(port)} → ${targets().map(titleOf).join(", ") || say("nothing", "无")}`);
  const choice = (target) =>
    checkbox(titleOf(target), targets().includes(target), (isOn) => (canvas.connect({ name, port, target }, isOn, Symbol()), tell()));
  const others = Object.keys(all).filter((each) => each !== name && all[each].kind !== "start");
  return h("details", { className: "way" }, tell(), others.map(choice),
    !others.length && h("p", null, say("Add another node first.", "请先添加另一个节点。")));
}

function heading(draft, canvas, name) {
  const node = draft.flow.nodes[name];
  const oninput = ({ target }) => draft.change(() => (target.value ? (node.title = target.value) : delete node.title), "title");
  return h("div", { className: "heading" },
    nodes.badge(node.kind),
    h("input", { value: node.title ?? "", placeholder: name, maxLength: 80, "aria-label": say("Title", "标题"), oninput }),
    iconButton("copy", say("Duplicate", "复制"), () => canvas.add(node.kind, null, node)),
    iconButton("trash", say("Delete", "删除"), () => canvas.deleteSelected()));
}

function nameField(draft, canvas, name) {
  const onchange = ({ target }) => {
    const wanted = target.value.trim();
    const isFree = /^\p{L}[\p{L}\p{N}_]*$/u.test(wanted) && !Object.hasOwn(draft.flow.nodes, wanted);
    target.setCustomValidity(isFree || wanted === name ? "" : say("Use a new name of letters, digits and _.", "请使用未被占用的名称：字母、汉字、数字或下划线。"));
    if (!target.reportValidity() || wanted === name) return;
    target.onchange = null;
    // The panel is drawn anew, so Tab must have reached the next field by then.
    setTimeout(() => {
      if (canvas.selected?.node === name) canvas.selected = { node: wanted };
      draft.change((flow) => nodes.rename(flow, name, wanted));
    });
  };
  return h("div", { className: "field" },
    h("label", { htmlFor: "node-name" }, say("Variable name", "变量名")),
    h("input", { id: "node-name", value: name, maxLength: 40, spellcheck: false, onchange }));
}

// Choosing a tool lists the arguments that it needs.
function offerArguments(panel, draft, node) {
  panel.querySelector("input[list]").onchange = () => {
    const lacking = (draft.tools?.[node.tool] ?? []).filter((each) => !Object.hasOwn(node.arguments ?? {}, each));
    if (lacking.length) draft.change(() => (node.arguments = { ...node.arguments, ...Object.fromEntries(lacking.map((each) => [each, ""])) }));
  };
}
