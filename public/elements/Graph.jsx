// The picture of /graph show. Its card holds only what was asked, so all that is drawn comes from the server, now.
import { useEffect, useMemo, useRef, useState } from "react";
import { useRecoilState } from "recoil";
import { AlertCircle, ChevronLeft, ChevronRight, Crosshair, FileText, Info, Loader2 } from "lucide-react";
import { sideViewState, useChatData } from "@chainlit/react-client";

const { say } = window.sparkx;
const NARROW = 480;
const MOST_NODES = 80;
const KINDS = { document: say("document", "文档"), name: say("name", "名称") };

async function ask(path, body) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" } };
  const reply = await fetch(`/chat/graph/${path}`, { ...request, body: JSON.stringify({ ...body, language: say("en", "zh") }) }).catch(() => {});
  const data = await reply?.json().catch(() => {});
  if (reply?.ok && data) return data;
  const message = data?.error?.message ?? say("SparkX cannot be reached. Try again.", "无法连接 SparkX，请重试。");
  throw Object.assign(new Error(message), { isGone: reply?.status === 404 });
}

// What can be reached from the root through opened nodes. The facts from one node to another share an edge.
function joined(root, opened) {
  const nodes = new Map(opened[root] ? [[root, opened[root].centre]] : []);
  const edges = new Map();
  for (const id of nodes.keys()) {
    for (const node of opened[id]?.neighbours ?? []) if (!nodes.has(node.id)) nodes.set(node.id, { ...node, parent: id });
    for (const fact of opened[id]?.facts ?? []) {
      const key = `${fact.source}>${fact.target}`;
      if (!edges.has(key)) edges.set(key, { id: key, source: fact.source, target: fact.target, from: id, facts: [] });
      if (edges.get(key).from === id) edges.get(key).facts.push(fact);
    }
  }
  return { nodes: [...nodes.values()], edges: [...edges.values()] };
}

function pressing(action) {
  const onKeyDown = (event) => ["Enter", " "].includes(event.key) && (event.preventDefault(), action());
  return { role: "button", tabIndex: 0, onClick: action, onKeyDown };
}

const sentence = (picture, { source, label, target }) => `${picture.byId[source].name} → ${label} → ${picture.byId[target].name}`;

function Picture({ picture, root, opened, chosen, onNode, onEdge }) {
  const frame = useRef();
  useEffect(() => {
    const { x, y } = picture.byId[chosen] ?? picture.byId[root];
    const { clientWidth, clientHeight } = frame.current;
    frame.current.scrollTo(x - clientWidth / 2, y - clientHeight / 2);
    window.sparkx.relayout();
  }, [picture]);
  const types = [...new Set(picture.nodes.map((node) => node.type || node.kind))];
  const isNear = (edge) => [edge.id, edge.source, edge.target].includes(chosen);
  return (
    <>
      <div ref={frame} className="sx-graph-frame">
        <svg width={picture.width} height={picture.height} role="group" aria-label={say("Graph", "图谱")}>
          {picture.edges.map((edge) => (
            <g key={edge.id} className="sx-line" data-near={isNear(edge)} data-chosen={edge.id === chosen} onClick={() => onEdge(edge)}>
              <path d={edge.curve} className="sx-reach" />
              <path d={edge.curve} />
              <polygon points={edge.arrow} />
            </g>
          ))}
          {picture.nodes.map((node) => (
            <g key={node.id}>
              <g
                className="sx-node"
                transform={`translate(${node.x} ${node.y})`}
                data-colour={types.indexOf(node.type || node.kind) % 6}
                data-chosen={node.id === chosen}
                aria-label={node.name}
                aria-expanded={node.id in opened}
                {...pressing(() => onNode(node))}
              >
                <title>{node.name}</title>
                <rect x={-node.w / 2} y={-node.h / 2} width={node.w} height={node.h} rx={node.kind === "document" ? 5 : node.h / 2} />
                <text>{node.text}</text>
              </g>
              {picture.edges.filter((edge) => (edge.from === edge.source ? edge.target : edge.source) === node.id).map((edge) => (
                <g
                  key={edge.id}
                  className="sx-edge"
                  transform={`translate(${edge.x} ${edge.y})`}
                  data-chosen={edge.id === chosen}
                  aria-label={sentence(picture, edge.facts[0])}
                  {...pressing(() => onEdge(edge))}
                >
                  <title>{sentence(picture, edge.facts[0])}</title>
                  <rect x={-edge.w / 2} y={-edge.h / 2} width={edge.w} height={edge.h} rx="4" />
                  <text>{edge.text}</text>
                </g>
              ))}
            </g>
          ))}
        </svg>
      </div>
      <div className="sx-legend">
        {types.map((type, index) => <span key={type} data-colour={index % 6}><i />{KINDS[type] ?? type}</span>)}
        <small>{say("Click a node to expand it, or an edge to read its source.", "点击节点可展开，点击连线可查看来源。")}</small>
      </div>
    </>
  );
}

// A hub shows a few neighbours at a time, so the picture stays readable however many it has.
function Pager({ part: { start, matching, matched, total, isCut, neighbours }, count, turn }) {
  const waiting = useRef();
  useEffect(() => () => clearTimeout(waiting.current), []);
  const filter = ({ target }) => {
    clearTimeout(waiting.current);
    waiting.current = setTimeout(() => turn({ matching: target.value }), 250);
  };
  if (!total) return <p className="sx-hint">{say("Nothing else is related to it.", "没有与它相关的其他节点。")}</p>;
  if (!matching && neighbours.length === total) return null;
  const [shown, all] = [matched ? `${start + 1}–${start + neighbours.length}` : 0, `${matched}${isCut ? "+" : ""}`];
  // A button that became `disabled` would drop the keyboard's focus.
  const step = (to, isLast, label, icon) => (
    <button className="sx-button" aria-label={label} aria-disabled={isLast} onClick={() => isLast || turn({ matching, start: to })}>{icon}</button>
  );
  const filterLabel = say("Filter neighbours", "筛选相邻节点");
  return (
    <div className="sx-pager">
      <input type="search" maxLength={200} defaultValue={matching} placeholder={filterLabel} aria-label={filterLabel} onChange={filter} />
      <span role="status">{say(`${shown} of ${all}`, `${shown} / ${all}`)}</span>
      {step(Math.max(start - count, 0), !start, say("Previous neighbours", "上一组"), <ChevronLeft />)}
      {step(start + neighbours.length, start + neighbours.length >= matched, say("Next neighbours", "下一组"), <ChevronRight />)}
    </div>
  );
}

function Choices({ choices, choose }) {
  return (
    <div className="sx-buttons">
      {choices.map(({ id, name, type, kb, description }) => (
        <button key={id} className="sx-button" data-style="suggestion" title={description} onClick={() => choose(id)}>
          {[name, type, kb].filter(Boolean).join(" · ")}
        </button>
      ))}
    </div>
  );
}

function useWidth(element) {
  const [width, setWidth] = useState(0);
  useEffect(() => {
    // In steps, so that dragging the side panel does not lay the picture out again at each pixel.
    const observer = new ResizeObserver(([{ contentRect }]) => setWidth(Math.floor(contentRect.width / 10) * 10));
    observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  return width;
}

const Graph = window.sparkx.stable("Graph", ({ name, kbs, node: asked, send }) => {
  const [element, places, newest] = [useRef(), useRef({}), useRef({})];
  const [found, setFound] = useState();
  const [layout, setLayout] = useState();
  const [root, setRoot] = useState();
  const [opened, setOpened] = useState({});
  const [chosen, setChosen] = useState();
  const [error, setError] = useState();
  const [, setSideView] = useRecoilState(sideViewState);
  const { loading, connected } = useChatData();
  const width = useWidth(element);
  const count = () => (element.current.clientWidth < NARROW ? 6 : 12);

  const open = async (id, { start = 0, matching = "" } = {}) => {
    const request = (newest.current[id] = {});
    try {
      const part = await ask("around", { node: id, kbs, start, matching, count: count() });
      if (newest.current[id] === request) setOpened((before) => ({ ...before, [id]: { ...part, start, matching } }));
      setError(undefined);
    } catch (failure) {
      setError(failure.message);
      // What else is drawn may rest on the same documents.
      if (failure.isGone) setOpened({});
    }
  };
  const centreOn = (id) => {
    places.current = {};
    setOpened({});
    setRoot(id);
    setChosen(id);
    return open(id);
  };
  const begin = async () => {
    try {
      const [module, reply] = await Promise.all([window.sparkx.graphLayout(), asked ? { node: asked, choices: [] } : ask("find", { name, kbs })]);
      setError(undefined);
      setLayout(module);
      setFound(reply);
      if (reply.node) await centreOn(reply.node);
    } catch (failure) {
      setError(failure.message);
    }
  };
  useEffect(() => void begin(), []);
  useEffect(() => window.sparkx.relayout(), [found, error, chosen]);

  const picture = useMemo(
    () => width && opened[root] && layout.laidOut(joined(root, opened), places.current, width, getComputedStyle(element.current).fontFamily),
    [root, opened, width],
  );
  const read = ({ chunkId, quote }) => setSideView(window.sparkx.sourceView(chunkId, quote));
  const onEdge = (edge) => (setChosen(edge.id), read(edge.facts[0]));
  const onNode = ({ id }) => {
    setChosen(id);
    if (id === chosen && id !== root && id in opened) setOpened(({ [id]: _, ...others }) => others);
    else if (picture.nodes.length > MOST_NODES && !(id in opened)) centreOn(id);
    else open(id, opened[id]);
  };
  const node = picture && picture.byId[chosen];
  const edge = picture && picture.edges.find(({ id }) => id === chosen);
  return (
    <div ref={element} className="sx-graph">
      {found?.remark && (!root || root === found.node) && (
        <div className="sx-notice" role="note">
          <Info className="sx-icon" />
          <span>{found.remark}</span>
          {found.mayBuild && <button className="sx-button" disabled={loading || !connected} onClick={() => send("/graph build")}>{say("Build the graph", "构建图谱")}</button>}
        </div>
      )}
      {found?.choices.length > 0 && <Choices choices={found.choices} choose={centreOn} />}
      {picture ? <Picture {...{ picture, root, opened, chosen, onNode, onEdge }} /> : !error && (root || !found) && <Loader2 className="sx-icon animate-spin" role="img" aria-label={say("Loading…", "正在加载…")} />}
      {node ? (
        <section key={node.id}>
          <header>
            <p><b>{node.name}</b> <small>{[node.type, node.kb].filter(Boolean).join(" · ")}</small></p>
            {node.chunkId && <button className="sx-button" onClick={() => read({ chunkId: node.chunkId, quote: node.kind === "entity" ? node.name : "" })}><FileText />{say("Source", "来源")}</button>}
            {node.id !== root && <button className="sx-button" onClick={() => centreOn(node.id)}><Crosshair />{say("Start here", "以此为中心")}</button>}
          </header>
          {node.description && <p>{node.description}</p>}
          {opened[node.id] && <Pager part={opened[node.id]} count={count()} turn={(to) => open(node.id, to)} />}
        </section>
      ) : null}
      {edge ? (
        <section>
          {edge.facts.map((fact, index) => (
            <header key={index}>
              <p>{sentence(picture, fact)}</p>
              <button className="sx-chip" title={fact.quote} onClick={() => read(fact)}><FileText className="sx-icon" /><span>{fact.document}</span></button>
            </header>
          ))}
        </section>
      ) : null}
      {error && (
        <div className="sx-notice" data-error="true" role="alert">
          <AlertCircle className="sx-icon" />
          <span>{error}</span>
          <button className="sx-button" onClick={begin}>{say("Draw again", "重新绘制")}</button>
        </div>
      )}
    </div>
  );
});

export default <Graph {...props} />;
