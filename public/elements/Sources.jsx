// Under an answer: a chip for each source, the notices, then the buttons.
import { useEffect, useState } from "react";
import { useRecoilState } from "recoil";
import { AlertCircle, BookmarkPlus, GanttChart, Info } from "lucide-react";
import { sideViewState, useChatData } from "@chainlit/react-client";
import { Renderer } from "@/components/renderer";

const { say } = window.sparkx;

// A widget has no room for a side panel.
function InlineSource({ source }) {
  const [code, setCode] = useState();
  useEffect(() => void fetch("/public/elements/Source.jsx").then((reply) => reply.text()).then(setCode), []);
  return <Renderer sourceCode={code} props={source} />;
}

const Sources = window.sparkx.stable("Sources", ({ citations, notices, replies, trace, save, send }) => {
  const { isWidget } = window.sparkx;
  const [sideView, setSideView] = isWidget ? useState() : useRecoilState(sideViewState);
  const { loading, connected } = useChatData();
  useEffect(() => window.sparkx.relayout(), []);
  const button = (style, message, label, icon) => (
    <button key={message} className="sx-button" data-style={style} disabled={loading || !connected} onClick={() => send(message)}>
      {icon}
      {label}
    </button>
  );
  const shown = sideView?.elements[0]?.props;
  const isShown = (chunkId, quote) => shown?.chunkId === chunkId && shown.quote === quote;
  return (
    <div className="sx-under">
      {citations.length > 0 && (
        <div className="sx-chips" role="group" aria-label={say("Sources", "来源")}>
          {citations.map(({ n, document, page, quote, chunkId }) => (
            <button
              key={n}
              className="sx-chip"
              data-n={n}
              title={quote}
              aria-pressed={isShown(chunkId, quote)}
              onClick={() => setSideView(isWidget && isShown(chunkId, quote) ? undefined : window.sparkx.sourceView(chunkId, quote))}
            >
              <b>{n}</b>
              <span>{document}</span>
              {page && <small>{say(`p. ${page}`, `第 ${page} 页`)}</small>}
            </button>
          ))}
        </div>
      )}
      {isWidget && shown && <InlineSource source={shown} />}
      {notices.map(({ text, isError, line, label }, index) => (
        <div key={index} className="sx-notice" data-error={isError} role={isError ? "alert" : "note"}>
          {isError ? <AlertCircle className="sx-icon" /> : <Info className="sx-icon" />}
          <span>{text}</span>
          {line && <button className="sx-button" disabled={loading || !connected} onClick={() => send(line)}>{label}</button>}
        </div>
      ))}
      {replies.length > 0 && (
        <div className="sx-buttons">{replies.map(({ label, message }) => button("suggestion", message, label))}</div>
      )}
      {(trace || save) && (
        <div className="sx-buttons">
          {trace && button("quiet", trace, say("Trace", "追踪"), <GanttChart />)}
          {save && button("quiet", save, say("Save as a sample", "保存为样例"), <BookmarkPlus />)}
        </div>
      )}
    </div>
  );
});

export default <Sources {...props} send={sendUserMessage} />;
