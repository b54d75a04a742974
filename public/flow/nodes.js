// Reading and changing the nodes of a flow, which is plain data as its YAML has it.
import { h, icon, language, say } from "./page.js";

// The icon, the hue, and the setting that says most about a node.
const LOOKS = {
  start: ["house", 221], llm: ["sparkles", 245, "prompt"], search: ["book-open", 152, "query"],
  graph_search: ["waypoints", 168, "query"], agent: ["bot", 270, "agent"], classifier: ["signpost", 190, "text"],
  switch: ["split", 199], for_each: ["list-ordered", 205, "items"], loop: ["repeat", 205, "times"],
  subflow: ["workflow", 230, "flow"], tool: ["wrench", 285, "tool"], http: ["globe", 262, "url"],
  code: ["code", 215, "code"], template: ["file-text", 210, "text"], ask: ["user-round-check", 335, "question"],
  answer: ["message-square", 30, "text"], team: ["users", 300, "task"], research: ["telescope", 180, "question"],
};

export const GROUPS = [
  [say("Models and knowledge", "模型与知识"), ["llm", "search", "graph_search", "agent", "team", "research"]],
  [say("Logic", "逻辑"), ["classifier", "switch", "for_each", "loop", "subflow"]],
  [say("Actions", "动作"), ["tool", "http", "code", "template"]],
  [say("Conversation", "对话"), ["ask", "answer", "start"]],
];

const PORT_LABELS = {
  each: say("each round", "每一轮"), next: say("afterwards", "结束后"), error: say("on error", "出错时"),
  else: say("else", "否则"), other: say("other", "其他"),
};

const condition = () => ({ value: "{{ input }}", test: "contains", to: "" });
const BEGINNINGS = {
  switch: () => ({ cases: [{ name: say("case 1", "分支 1"), when: [condition()] }] }),
  classifier: () => ({ intents: [{ name: say("intent 1", "意图 1") }] }),
  team: () => ({ members: [{ name: "writer", role: say("Write a draft.", "撰写初稿。") }, { name: "editor", role: say("Correct the draft.", "修改初稿。") }] }),
  llm: () => ({ prompt: "{{ input }}" }),
  code: () => ({ inputs: { text: "{{ input }}" }, code: 'def main(text):\n    return {"words": len(text.split())}\n' }),
};

const look = (kind) => (Object.hasOwn(LOOKS, kind) ? LOOKS[kind] : ["circle-question-mark", 0]);
export const badge = (kind) => h("span", { className: "badge", style: `--hue: ${look(kind)[1]}` }, icon(look(kind)[0]));
export const listed = (value) => (Array.isArray(value) ? value : value ? [value] : []);

export function summaryOf(node, kind) {
  const [first] = listed(listed(node.cases)[0]?.when);
  if (first?.value) return `${first.value} ${kind?.schema.$defs?.Condition.properties.test.labels[first.test ?? "is"]?.[language] ?? ""} ${first.to ?? ""}`;
  const setting = look(node.kind)[2];
  const value = setting ? (node[setting] ?? kind?.schema.properties[setting].default) : "";
  // One line has room for a template's words, and not for its logic.
  const words = String(value ?? "").replace(/\{%.*?%\}/gs, " ").trim();
  return words ? `${node.kind === "http" ? `${node.method ?? "GET"} ` : ""}${words}` : (kind?.about ?? node.kind);
}

export function portsOf(node, kind) {
  if (kind?.isLoop) return ["each", "next"];
  const names = kind?.branching ? listed(node[kind.branching[0]]).map((each) => each?.name ?? each) : [];
  return names.length ? [...names.map((name) => (typeof name === "string" ? name : "")), kind.branching[1]] : ["next"];
}

export const exitsOf = (node, kind) => [...portsOf(node, kind), ...(node.on_error ? ["error"] : [])];
export const portLabel = (port) => (Object.hasOwn(PORT_LABELS, port) ? PORT_LABELS[port] : port || "…");

export function targetsOf(node, port) {
  return listed(port === "next" ? node.next : port === "error" ? node.on_error : node.branches?.[port]);
}

export function setTargets(node, port, targets) {
  if (port === "error") return void (node.on_error = targets);
  const holder = port === "next" ? node : (node.branches ??= {});
  if (targets.length) holder[port] = targets;
  else delete holder[port];
  if (node.branches && !Object.keys(node.branches).length) delete node.branches;
}

export function setEdge(node, port, target, isOn) {
  const targets = new Set(targetsOf(node, port));
  targets[isOn ? "add" : "delete"](target);
  setTargets(node, port, [...targets]);
}

export const edgesOf = (node) =>
  ["next", ...Object.keys(node.branches ?? {}), "error"].flatMap((port) => targetsOf(node, port).map((to) => [port, to]));

export function add(flow, kind, at, copied) {
  const stem = kind === "loop" ? "repeat" : kind;
  let name = stem;
  for (let number = 2; Object.hasOwn(flow.nodes, name); number++) name = `${stem}_${number}`;
  const { next, branches, on_error, ...settings } = structuredClone(copied ?? BEGINNINGS[kind]?.() ?? {});
  flow.nodes[name] = { kind, ...settings, at };
  return name;
}

function redirect(flow, from, to) {
  for (const node of Object.values(flow.nodes)) {
    for (const [port, target] of edgesOf(node)) {
      if (target === from) setTargets(node, port, targetsOf(node, port).flatMap((each) => (each === from ? to : [each])));
    }
  }
}

export function remove(flow, name) {
  delete flow.nodes[name];
  redirect(flow, name, []);
}

// Its edges follow, and so do the templates that read it.
export function rename(flow, from, to) {
  redirect(flow, from, [to]);
  const token = /"[^"]*"|'[^']*'|[.|]\s*[\p{L}\p{N}_]+|[\p{L}\p{N}_]+/gu;
  const inText = (text) => text.replace(/\{[{%].*?[%}]\}/gs, (tag) => tag.replace(token, (word) => (word === from ? to : word)));
  const inValue = (value, key) => {
    if (typeof value === "string") return key === "code" ? value : inText(value);
    if (Array.isArray(value)) return value.map((each) => inValue(each));
    return value && typeof value === "object"
      ? Object.fromEntries(Object.entries(value).map(([name, each]) => [name, inValue(each, name)]))
      : value;
  };
  flow.nodes = Object.fromEntries(Object.entries(flow.nodes).map(([name, node]) => [name === from ? to : name, inValue(node)]));
}

// A branch that is renamed keeps its edges, and one that is removed loses them.
export function followPorts(node, before, after) {
  const isRenaming = before.length === after.length;
  const moved = before.map((port, place) => {
    const heir = isRenaming ? after[place] : place === before.length - 1 ? after.at(-1) : after.includes(port) && port;
    return [port, heir, targetsOf(node, port)];
  });
  for (const [port, heir] of moved) if (port !== heir) setTargets(node, port, []);
  for (const [port, heir, targets] of moved) if (heir && port !== heir) setTargets(node, heir, targets);
}
