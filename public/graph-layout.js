// Where the nodes and the labels of elements/Graph.jsx go, in pixels. Edges are springs, nodes repel each other, and
// boxes that overlap are pushed apart. It uses no chance, so a graph always looks the same.
const ROUNDS = 260;
const SETTLING_ROUNDS = 200;
const GAP = 7;
const MARGIN = 10;
const FREE_LINE = 44;

const ruler = document.createElement("canvas").getContext("2d");

// The sizes of the type are those of .sx-node and .sx-edge in sparkx.css.
function box(words, font, widest, padding, h, ending = "") {
  ruler.font = font;
  const letters = [...words].slice(0, 60);
  let text = words + ending;
  while (ruler.measureText(text).width > widest && letters.pop()) text = `${letters.join("").trimEnd()}…${ending}`;
  return { text, w: ruler.measureText(text).width + 2 * padding, h };
}

// How far a box reaches from its middle in a direction.
const reach = ({ w, h }, dx, dy) => Math.min(w / 2 / Math.abs(dx), h / 2 / Math.abs(dy));

function heading(from, to) {
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  return length ? [(to.x - from.x) / length, (to.y - from.y) / length, length] : [0, 1, 1];
}

function move(body, dx, dy) {
  body.x += dx;
  body.y += dy;
}

// New nodes stand round the root, or in a fan that opens away from their parent's parent.
function place(nodes, byId, places) {
  for (const node of nodes) {
    const parent = byId[node.parent];
    if (places[node.id] || !parent) {
      Object.assign(node, places[node.id] ?? { x: 0, y: 0 });
      continue;
    }
    const siblings = nodes.filter((each) => each.parent === node.parent);
    const share = (siblings.indexOf(node) + 0.5) / siblings.length;
    const before = byId[parent.parent];
    const angle = before ? Math.atan2(parent.y - before.y, parent.x - before.x) + (share - 0.45) * 2.6 : (share - 0.2) * 2 * Math.PI;
    Object.assign(node, { x: parent.x + 170 * Math.cos(angle), y: parent.y + 130 * Math.sin(angle) });
  }
}

function eachPair(bodies, act) {
  for (let one = 0; one < bodies.length; one++) for (let other = 0; other < one; other++) act(bodies[other], bodies[one]);
}

function repel(one, other, heat) {
  // Boxes are wide, so sideways distance counts for less.
  const [dx, dy, distance] = heading({ x: one.x / 1.8, y: one.y }, { x: other.x / 1.8, y: other.y });
  const push = heat * Math.min(9000 / distance ** 2, 10);
  move(one, -dx * push, -dy * push);
  move(other, dx * push, dy * push);
}

function pull(edge, from, to) {
  const [dx, dy, length] = heading(from, to);
  // Edges between nodes that have others too will cross, and need more room.
  const free = FREE_LINE * (Math.max(from.yields, to.yields) < 1 ? 2.2 : 1);
  const slack = 0.12 * (length - reach(from, dx, dy) - reach(to, dx, dy) - 2 * reach(edge, dx, dy) - free);
  move(from, dx * slack * from.yields, dy * slack * from.yields);
  move(to, -dx * slack * to.yields, -dy * slack * to.yields);
  // A label keeps nearer to the end that has more room.
  const share = Math.min(Math.max(to.yields / (from.yields + to.yields), 0.4), 0.6);
  const along = reach(from, dx, dy) + share * (length - reach(from, dx, dy) - reach(to, dx, dy));
  move(edge, (from.x + dx * along - edge.x) / 2, (from.y + dy * along - edge.y) / 2);
}

// A line that ran under a node would seem to end there.
function stepAside(node, from, to) {
  const [dx, dy, length] = heading(from, to);
  const along = (node.x - from.x) * dx + (node.y - from.y) * dy;
  const beside = (node.y - from.y) * dx - (node.x - from.x) * dy;
  const overlap = (Math.abs(dy) * node.w + Math.abs(dx) * node.h) / 2 + GAP - Math.abs(beside);
  if (along < 0 || along > length || overlap < 0) return;
  const push = 0.15 * overlap * (Math.sign(beside) || 1);
  move(node, -dy * push, dx * push);
}

function separate(one, other, isCramped) {
  const across = (one.w + other.w) / 2 + GAP - Math.abs(other.x - one.x);
  const down = (one.h + other.h) / 2 + GAP - Math.abs(other.y - one.y);
  if (across <= 0 || down <= 0) return;
  const isSideways = across < down && !isCramped;
  const [dx, dy] = isSideways ? [Math.sign(other.x - one.x) * across, 0] : [0, (Math.sign(other.y - one.y) || 1) * down];
  move(one, -dx / 2, -dy / 2);
  move(other, dx / 2, dy / 2);
}

function simulate(nodes, edges, byId, width) {
  const bodies = [...nodes, ...edges];
  for (let round = 0; round < ROUNDS + SETTLING_ROUNDS; round++) {
    if (round < ROUNDS) {
      eachPair(nodes, (one, other) => repel(one, other, 1 - round / ROUNDS / 2));
      for (const edge of edges) {
        const [from, to] = [byId[edge.source], byId[edge.target]];
        pull(edge, from, to);
        for (const node of nodes) if (node !== from && node !== to) stepAside(node, from, to);
      }
    }
    // The width is fixed and the height is not, so in the end there is always room below.
    if (round > 30) eachPair(bodies, (one, other) => separate(one, other, round > ROUNDS + 20));
    for (const body of bodies) {
      const most = (width - body.w) / 2 - MARGIN;
      body.x = Math.min(Math.max(body.x, -most), most);
    }
  }
}

// A curve from rim to rim that passes through the label.
function drawn(label, from, to) {
  const rim = (node, extra) => {
    const [dx, dy] = heading(node, label);
    const far = reach(node, dx, dy) + extra;
    return { x: node.x + dx * far, y: node.y + dy * far };
  };
  const [start, end] = [rim(from, -4), rim(to, 1)];
  const [dx, dy] = heading(start, end);
  const bend = (point, sign) => {
    const far = (sign * heading(point, label)[2]) / 3;
    return `${label.x + dx * far} ${label.y + dy * far}`;
  };
  const [ax, ay] = heading(label, end);
  const wing = (side) => `${end.x - 8 * ax - side * ay},${end.y - 8 * ay + side * ax}`;
  return {
    curve: `M${start.x} ${start.y}Q${bend(start, -1)} ${label.x} ${label.y}Q${bend(end, 1)} ${end.x} ${end.y}`,
    arrow: `${end.x},${end.y} ${wing(3.5)} ${wing(-3.5)}`,
  };
}

// `places` remembers where nodes stood, so that the picture grows and does not jump.
export function laidOut(graph, places, room, family) {
  const widest = room < 480 ? 96 : 150;
  const nodes = graph.nodes.map((node) => {
    const degree = graph.edges.filter((edge) => edge.source === node.id || edge.target === node.id).length;
    return { ...node, ...box(node.name, `500 13px ${family}`, widest, 11, 30), yields: 1 / Math.max(degree, 1) };
  });
  const byId = Object.fromEntries(nodes.map((node) => [node.id, node]));
  place(nodes, byId, places);
  const edges = graph.edges.map((edge) => {
    const labels = [...new Set(edge.facts.map((fact) => fact.label))];
    const [from, to] = [byId[edge.source], byId[edge.target]];
    const size = box(labels[0], `11.5px ${family}`, 0.7 * widest, 4, 20, labels.length > 1 ? ` +${labels.length - 1}` : "");
    return { ...edge, ...size, x: (from.x + to.x) / 2, y: (from.y + to.y) / 2 };
  });
  simulate(nodes, edges, byId, Math.max(room - 2, 260 * Math.sqrt(nodes.length) - 420));
  for (const { id, x, y } of nodes) places[id] = { x, y };

  const bodies = [...nodes, ...edges];
  const span = (axis, size) => [Math.min(...bodies.map((each) => each[axis] - each[size] / 2)), Math.max(...bodies.map((each) => each[axis] + each[size] / 2))];
  const [[left, right], [top, bottom]] = [span("x", "w"), span("y", "h")];
  for (const body of bodies) move(body, MARGIN - left, 2 * MARGIN - top);
  for (const edge of edges) Object.assign(edge, drawn(edge, byId[edge.source], byId[edge.target]));
  return { nodes, edges, byId, width: Math.floor(right - left + 2 * MARGIN), height: Math.ceil(bottom - top + 4 * MARGIN) };
}
