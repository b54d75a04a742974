// The side panel, which a widget shows under the answer. It asks the server each time it opens, so it shows only what the reader may see now.
import { useEffect, useRef, useState } from "react";
import { AlertCircle, Download, Loader2 } from "lucide-react";
import { useChatMessages } from "@chainlit/react-client";

const { say } = window.sparkx;

function Page({ page, first }) {
  const [state, setState] = useState("loading");
  const [address, setAddress] = useState();
  const spot = useRef();
  useEffect(() => void window.sparkx.fetched(page.url).then(setAddress, () => setState("failed")), [page.url]);
  useEffect(() => {
    if (first && state === "loaded") spot.current.scrollIntoView({ block: "nearest" });
  }, [state]);
  if (state === "failed") return <p className="sx-hint">{say("This page cannot be drawn.", "无法显示这一页。")}</p>;
  const label = say(`Page ${page.number}`, `第 ${page.number} 页`);
  return (
    <figure className="sx-page" data-state={state}>
      <figcaption>{label}</figcaption>
      <a href={address} target="_blank" title={say("Open at full size", "查看原始大小")}>
        <img src={address} alt={label} onLoad={() => setState("loaded")} onError={() => setState("failed")} />
        <i ref={spot} style={{ top: `${100 * page.top}%` }} />
      </a>
    </figure>
  );
}

// Each match of `pattern` in a piece of the passage, as a piece that knows where it starts.
const split = ({ text, at }, pattern) => [...text.matchAll(pattern)].map((found) => ({ text: found[0], at: at + found.index }));

function Marked({ piece: { text, at }, span: [start, end] }) {
  const [from, to] = [Math.max(start - at, 0), Math.max(end - at, 0)];
  const marked = text.slice(from, to);
  return marked.trim() ? <>{text.slice(0, from)}<mark>{marked}</mark>{text.slice(to)}</> : text;
}

// A passage is plain text, except that its tables are written as rows of | cells |.
function PipeTable({ piece, span }) {
  const rows = split(piece, /^.+$/gm).filter((row) => !/^[|\s:-]+$/.test(row.text));
  return (
    <div className="sx-scroll">
      <table className="sx-table">
        <tbody>
          {rows.map((row) => (
            <tr key={row.at}>
              {split(row, /(?:\\\||[^|])+/g).map((cell) => <td key={cell.at}><Marked piece={cell} span={span} /></td>)}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

// A heading inside a passage is written with # before it.
function Line({ piece, span, inCode }) {
  const marks = inCode ? 0 : (/^#{1,6} /.exec(piece.text)?.[0].length ?? 0);
  const words = <Marked piece={{ text: piece.text.slice(marks), at: piece.at + marks }} span={span} />;
  return <p>{marks ? <strong>{words}</strong> : words}</p>;
}

function Passage({ parts: [before, marked, after], scroll }) {
  const passage = useRef();
  useEffect(() => {
    if (scroll) passage.current.querySelector("mark")?.scrollIntoView({ block: "nearest" });
  }, [before, marked]);
  const span = [before.length, before.length + marked.length];
  const blocks = split({ text: before + marked + after, at: 0 }, /(?:^\|.*\|$\n?)+|^.+$/gm);
  const hasCode = blocks.some((piece) => piece.text.startsWith("```"));
  return (
    <div ref={passage} className="sx-passage">
      {blocks.map((piece) =>
        /^\|.*\|\n/.test(piece.text)
          ? <PipeTable key={piece.at} piece={piece} span={span} />
          : <Line key={piece.at} piece={piece} span={span} inCode={hasCode} />,
      )}
    </div>
  );
}

const Source = window.sparkx.stable("Source", ({ chunkId, quote }) => {
  const [source, setSource] = useState();
  const { threadId } = useChatMessages();
  const load = () => {
    const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ quote }) };
    fetch(`/chat/sources/${chunkId}?conversation=${threadId}`, request)
      .then((reply) => reply.json())
      .catch(() => ({ detail: say("SparkX cannot be reached. Try again.", "无法连接 SparkX，请重试。"), mayRetry: true }))
      .then(setSource);
  };
  useEffect(load, [chunkId, quote]);
  if (!source) return <Loader2 className="sx-icon animate-spin" role="img" aria-label={say("Loading…", "正在加载…")} />;
  if (source.detail) {
    return (
      <div className="sx-notice" data-error="true" role="alert">
        <AlertCircle className="sx-icon" />
        <span>{source.detail}</span>
        {source.mayRetry && <button className="sx-button" onClick={load}>{say("Try again", "重试")}</button>}
      </div>
    );
  }
  return (
    <div key={chunkId + quote} className="sx-source" role="region" aria-label={source.document} tabIndex={0}>
      <header>
        <div>
          <h3>{source.document}</h3>
          <p className="sx-hint">{[source.kb || (source.original && say("This conversation", "当前对话")), ...source.headings, source.place && say(source.place.en, source.place.zh)].filter(Boolean).join(" › ")}</p>
          {/^https?:/.test(source.origin) && <a className="sx-hint" href={source.origin} target="_blank" rel="noreferrer">{source.origin}</a>}
        </div>
        {source.original && (
          <a className="sx-button" href={source.original} download>
            <Download />
            {say("Download", "下载")}
          </a>
        )}
      </header>
      {!source.isCurrent && (
        <p className="sx-notice">{say("This is an earlier version of the document.", "这是该文档的旧版本。")}</p>
      )}
      {source.pages.map((page, index) => <Page key={page.url} page={page} first={index === 0} />)}
      <Passage parts={source.passage} scroll={!source.pages.length} />
    </div>
  );
});

export default <Source {...props} />;
