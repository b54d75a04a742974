// The flow on X6. It is always drawn from the draft, and each gesture is a change to the draft.
import { duration, h, icon } from "./page.js";
import * as nodes from "./nodes.js";

const WIDTH = 232;
const HEAD = 76;
const ROW = 26;
const PORT_Y = 25;
const MARKS = { running: "loader-circle", done: "check", failed: "x", stopped: "square", waiting: "user-round-check" };

const port = (magnet) => ({ position: "absolute", attrs: { circle: { r: 6, magnet, class: "port" } } });
X6.Shape.HTML.register({
  shape: "step",
  effect: ["data"],
  ports: { groups: { in: port("passive"), out: port(true) } },
  html(cell) {
    const { name, kind, title, summary, rows, faults, step, isSelected, isPassedOver } = cell.getData();
    const marks = { "data-node": name, "data-status": step?.status ?? (isPassedOver ? "passed" : ""), "aria-current": isSelected };
    return h("div", { className: "node", "data-faulty": faults.length > 0, ...marks },
      h("div", { className: "head" }, nodes.badge(kind), h("strong", null, title),
        faults.length > 0 && h("span", { className: "fault", title: faults.join("\n") }, icon("triangle-alert")),
        step && h("span", { className: "mark" }, step.status === "done" && step.note, icon(MARKS[step.status]))),
      h("div", { className: "summary" }, faults[0] ?? step?.value ?? summary),
      rows.map((row) => h("div", { className: "row", "data-port": row }, nodes.portLabel(row))));
  },
});

export class Canvas {
  selected = null;
  visited = null;
  #laidOut = {};

  constructor(draft, container, minimap, onSelect) {
    Object.assign(this, { draft, onSelect });
    this.graph = new X6.Graph({
      container,
      autoResize: true,
      panning: true,
      mousewheel: { enabled: true, factor: 1.08, minScale: 0.25, maxScale: 1.6 },
      grid: { visible: true, size: 10, type: "dot", args: { color: "#8890b055", thickness: 1 } },
      highlighting: { magnetAdsorbed: { name: "className", args: { className: "adsorbed" } } },
      interacting: { edgeMovable: false },
      async: false,
      connecting: {
        snap: { radius: 40 }, allowBlank: false, allowLoop: false, allowEdge: false, connectionPoint: "anchor",
        createEdge: () => this.graph.createEdge(edgeLook("")),
        validateConnection: ({ targetCell, targetPort }) => targetCell?.getData?.()?.kind !== "start" && (targetPort ?? "in") === "in",
      },
    });
    this.graph.use(new X6.Snapline());
    this.graph.use(new X6.MiniMap({ container: minimap, width: 170, height: 100, padding: 6, scalable: false }));
    this.#listen();
    this.draw();
    this.fit();
  }

  select(selected) {
    this.selected = selected;
    this.draw();
    this.onSelect(selected?.node ?? null);
  }

  deleteSelected() {
    const { node, edge } = this.selected ?? {};
    if (node) this.#change((flow) => nodes.remove(flow, node));
    if (edge) this.connect(edge, false);
    this.select(null);
  }

  // Without a point, it goes after the selected node and is connected to it.
  add(kind, point, copied) {
    const after = !point && this.graph.getCellById(`node ${this.selected?.node}`);
    const { x, y } = point ? this.graph.clientToLocal(point) : this.graph.getGraphArea().center;
    const at = after ? [after.position().x + WIDTH + 70, after.position().y] : [x - WIDTH / 2, y - PORT_Y].map(onGrid);
    const box = () => ({ x: at[0], y: at[1], width: WIDTH, height: HEAD });
    while (!point && this.graph.getNodesInArea(box()).length) at[1] += 40;
    let name;
    this.#change((flow) => {
      name = nodes.add(flow, kind, at, copied);
      if (!after || copied || kind === "start") return;
      const source = flow.nodes[this.selected.node];
      const ports = nodes.portsOf(source, this.draft.kindOf(source));
      const free = ports.find((each) => !nodes.targetsOf(source, each).length) ?? ports[0];
      nodes.setTargets(source, free, [...nodes.targetsOf(source, free), name]);
    });
    this.select({ node: name });
    if (!point) this.reveal(name);
  }

  connect({ name, port, target }, isOn, field) {
    this.#change(({ nodes: all }) => nodes.setEdge(all[name], port, target, isOn), field);
  }

  // X6 draws a node's content anew at each change, so the keyboard's focus is on what holds it.
  holderOf(name) {
    return this.graph.findViewByCell(`node ${name}`)?.container;
  }

  reveal(name) {
    const cell = this.graph.getCellById(`node ${name}`);
    if (cell && !this.graph.getGraphArea().containsRect(cell.getBBox())) this.graph.centerCell(cell);
  }

  arrange() {
    const places = this.#layout();
    this.draft.change((flow) => Object.entries(flow.nodes).forEach(([name, node]) => (node.at = places[name])));
    this.fit();
  }

  fit() {
    this.graph.zoomToFit({ padding: Math.min(40, innerWidth / 30), maxScale: 1 });
  }

  draw() {
    const { graph, draft } = this;
    const all = Object.entries(draft.flow.nodes);
    if (all.some(([name, node]) => !placeOf(node) && !this.#laidOut[name])) this.#laidOut = this.#layout();
    const wanted = new Set();
    for (const [name, node] of all) wanted.add(this.#drawNode(name, node));
    for (const [name, node] of all) {
      for (const [port, target] of nodes.edgesOf(node)) wanted.add(this.#drawEdge(name, port, target));
    }
    for (const cell of graph.getCells()) if (!wanted.has(cell.id) && cell.getData()) cell.remove();
  }

  #portsOf(node) {
    return nodes.exitsOf(node, this.draft.kindOf(node));
  }

  // A node with one way on has that at its head, and needs no row for it.
  #rowsOf(node) {
    const ports = this.#portsOf(node);
    return ports[0] === "next" ? ports.slice(1) : ports;
  }

  #heightOf(node) {
    const rows = this.#rowsOf(node).length;
    return HEAD + rows * ROW + (rows ? 6 : 0);
  }

  #drawNode(name, node) {
    const [id, kind, rows, ports] = [`node ${name}`, this.draft.kindOf(node), this.#rowsOf(node), this.#portsOf(node)];
    const [x, y] = placeOf(node) ?? this.#laidOut[name];
    const data = {
      name, rows, ports,
      kind: node.kind,
      title: String(node.title || name),
      summary: nodes.summaryOf(node, kind),
      faults: this.draft.faults.filter((each) => each.node === name).map((each) => each.message),
      step: shown(this.visited?.steps.get(name)),
      isSelected: this.selected?.node === name,
      isPassedOver: Boolean(this.visited?.isOver),
    };
    // The minimap fits itself to a node when that is added, so it needs its size by then.
    const size = { width: WIDTH, height: this.#heightOf(node) };
    const cell = this.graph.getCellById(id) ?? this.graph.addNode({ id, shape: "step", x, y, ...size, data, zIndex: 2 });
    const items = ports.map((each, place) => {
      const row = place - (ports.length - rows.length);
      return { id: `out-${place}`, group: "out", args: { x: WIDTH, y: row < 0 ? PORT_Y : HEAD + (row + 0.5) * ROW } };
    });
    if (node.kind !== "start") items.push({ id: "in", group: "in", args: { x: 0, y: PORT_Y } });
    cell.resize(size.width, size.height);
    if (this.held !== cell) cell.position(x, y);
    if (JSON.stringify(items) !== JSON.stringify(cell.prop("ports/items"))) cell.prop("ports/items", items, { rewrite: true });
    if (JSON.stringify(data) !== JSON.stringify(cell.getData())) cell.replaceData(data);
    Object.assign(this.holderOf(name), { tabIndex: 0, role: "button", ariaCurrent: data.isSelected });
    return id;
  }

  #drawEdge(name, port, target) {
    const [from, to] = [name, target].map((each) => this.graph.getCellById(`node ${each}`));
    const place = from.getData().ports.indexOf(port);
    if (!to?.hasPort("in") || place < 0) return null;
    const [edge, id] = [{ name, port, target }, `edge ${name} ${place} ${target}`];
    const ends = { source: { cell: from.id, port: `out-${place}` }, target: { cell: to.id, port: "in" } };
    const cell = this.graph.getCellById(id) ?? this.graph.addEdge({ id, ...edgeLook(""), ...ends });
    const isTaken = this.visited?.taken.has(`${name} ${port}`) || (port === "each" && this.visited?.steps.has(target));
    const isSelected = JSON.stringify(this.selected?.edge) === JSON.stringify(edge);
    cell.setData(edge).attr(edgeLook(isSelected ? "selected" : isTaken ? "taken" : port === "error" ? "error" : "").attrs);
    return id;
  }

  #listen() {
    const { graph } = this;
    // When a phone is turned, what was in the middle stays there.
    let { width, height } = graph.options;
    graph.on("resize", (size) => {
      graph.translateBy((size.width - width) / 2, (size.height - height) / 2);
      ({ width, height } = size);
    });
    graph.on("node:click", ({ node }) => this.select({ node: node.getData().name }));
    graph.on("edge:click", ({ edge }) => this.select({ edge: edge.getData() }));
    graph.on("blank:click", () => this.select(null));
    graph.on("node:mousedown", ({ node }) => (this.held = node));
    graph.on("node:mouseup", () => (this.held = null));
    graph.on("node:moved", ({ node }) => {
      const { x, y } = node.position();
      this.#change((flow) => (flow.nodes[node.getData().name].at = [x, y].map(Math.round)));
    });
    graph.on("edge:mouseenter", ({ edge }) => {
      const onClick = () => this.connect(edge.getData(), false);
      if (edge.getData()) edge.addTools({ name: "button-remove", args: { distance: "50%", onClick } });
    });
    graph.on("edge:mouseleave", ({ edge }) => edge.removeTools());
    graph.on("edge:connected", ({ edge }) => {
      const { name, ports } = edge.getSourceCell().getData();
      const [port, target] = [ports[edge.getSourcePortId().slice(4)], edge.getTargetCell().getData().name];
      // X6 is still in the middle of its gesture, and needs its edge until that ends.
      queueMicrotask(() => {
        edge.remove();
        this.connect({ name, port, target }, true);
      });
    });
  }

  // A flow written without places gets those that it is shown with, or the next change would lay it out anew.
  #change(edit, field) {
    this.draft.change((flow) => {
      for (const [name, node] of Object.entries(flow.nodes)) if (!placeOf(node)) node.at = this.#laidOut[name];
      edit(flow);
    }, field);
  }

  #layout() {
    const all = Object.entries(this.draft.flow.nodes);
    const graph = new dagre.graphlib.Graph().setGraph({ rankdir: "LR", nodesep: 36, ranksep: 70 }).setDefaultEdgeLabel(() => ({}));
    for (const [name, node] of all) graph.setNode(name, { width: WIDTH, height: this.#heightOf(node) });
    for (const [name, node] of all) {
      const targets = this.#portsOf(node).flatMap((each) => nodes.targetsOf(node, each));
      for (const target of targets) if (graph.hasNode(target)) graph.setEdge(name, target);
    }
    // Branches then stand in the order of their ports, which dagre knows nothing of.
    dagre.layout(graph, { disableOptimalOrderHeuristic: true });
    const corner = ({ x, y, height }) => [x - WIDTH / 2, y - height / 2].map(onGrid);
    return Object.fromEntries(all.map(([name]) => [name, corner(graph.node(name))]));
  }
}

const onGrid = (value) => Math.round(value / 10) * 10;

function placeOf({ at }) {
  return Array.isArray(at) && at.length === 2 && at.every((each) => Number.isFinite(Number(each))) ? at.map(Number) : null;
}

function edgeLook(state) {
  return { zIndex: 1, connector: { name: "smooth", args: { direction: "H" } }, attrs: { line: { "data-state": state, targetMarker: null } } };
}

function shown(step) {
  if (!step) return null;
  const [value] = Object.values(step.output ?? {});
  const written = value === undefined ? null : (typeof value === "string" ? value : JSON.stringify(value)).slice(0, 120);
  return { status: step.status, note: step.times > 1 ? `×${step.times}` : duration(step.milliseconds), value: written || null };
}
