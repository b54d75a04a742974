// The side panel. It asks the server each time it opens, so it shows only what the reader may see now.
import { useEffect, useRef, useState } from "react";
import { AlertCircle, Download, Loader2 } from "lucide-react";
import { useChatMessages } from "@chainlit/react-client";

const { say } = window.sparkx;

function Page({ page, first }) {
  const [state, setState] = useState("loading");
  const spot = useRef();
  useEffect(() => {
    if (first && state === "loaded") spot.current.scrollIntoView({ block: "nearest" });
  }, [state]);
  if (state === "failed") return <p className="sx-hint">{say("This page cannot be drawn.", "无法显示这一页。")}</p>;
  const label = say(`Page ${page.number}`, `第 ${page.number} 页`);
  return (
    <figure className="sx-page" data-state={state}>
      <figcaption>{label}</figcaption>
      <a href={page.url} target="_blank" title={say("Open at full size", "查看原始大小")}>
        <img src={page.url} alt={label} onLoad={() => setState("loaded")} onError={() => setState("failed")} />
        <i ref={spot} style={{ top: `${100 * page.top}%` }} />
      </a>
    </figure>
  );
}

function Passage({ parts: [before, marked, after], scroll }) {
  const mark = useRef();
  useEffect(() => {
    if (scroll) mark.current?.scrollIntoView({ block: "nearest" });
  }, [marked]);
  return <div className="sx-passage">{before}{marked && <mark ref={mark}>{marked}</mark>}{after}</div>;
}

const Source = window.sparkx.stable("Source", ({ chunkId, quote }) => {
  const [source, setSource] = useState();
  const { threadId } = useChatMessages();
  useEffect(() => {
    const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ quote }) };
    fetch(`/chat/sources/${chunkId}?conversation=${threadId}`, request)
      .then((reply) => reply.json())
      .catch(() => ({ detail: say("SparkX cannot be reached. Try again.", "无法连接 SparkX，请重试。") }))
      .then(setSource);
  }, [chunkId, quote]);
  if (!source) return <Loader2 className="sx-icon animate-spin" />;
  if (source.detail) {
    return (
      <div className="sx-notice" data-error="true" role="alert">
        <AlertCircle className="sx-icon" />
        <span>{source.detail}</span>
      </div>
    );
  }
  return (
    <div className="sx-source">
      <header>
        <div>
          <h3>{source.document}</h3>
          <p className="sx-hint">{[source.kb || say("This conversation", "当前对话"), ...source.headings].join(" › ")}</p>
        </div>
        <a className="sx-button" href={source.original} download>
          <Download />
          {say("Download", "下载")}
        </a>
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
