// Under an answer: a chip for each source, the paths to them, the notices, then the buttons.
import { useEffect, useState } from "react";
import { useRecoilState } from "recoil";
import { AlertCircle, BookmarkPlus, GanttChart, Info, Waypoints } from "lucide-react";
import { sideViewState, useChatData, useChatMessages, useChatSession } from "@chainlit/react-client";
import { Renderer } from "@/components/renderer";

const { say } = window.sparkx;
const MOST_PATHS_UNFOLDED = 4;

// A widget has no room for a side panel.
function InlineSource({ source }) {
  const [code, setCode] = useState();
  useEffect(() => void window.sparkx.elementCode("Source").then(setCode), []);
  return <Renderer sourceCode={code} props={source} />;
}

// A step may run against the way it was walked, so a path is drawn from the end that its next step does not share.
function walked(steps) {
  const touches = (step, name) => [step?.source, step?.target].includes(name);
  let here = touches(steps[1], steps[0].source) && !touches(steps[1], steps[0].target) ? steps[0].target : undefined;
  return steps.map((step, index) => {
    const isBackwards = step.target === here && step.source !== here;
    const [from, to] = isBackwards ? [step.target, step.source] : [step.source, step.target];
    const goesOn = index > 0 && from === here;
    here = to;
    return { ...step, from, to, isBackwards, goesOn };
  });
}

function Path({ path: { numbers, steps }, isShown, show }) {
  return (
    <div className="sx-path" role="group" aria-label={say(`Path to source ${numbers.join(", ")}`, `通向来源 ${numbers.join("、")} 的路径`)}>
      <small><Waypoints className="sx-icon" />{say("Path to", "路径")} {numbers.map((n) => `[${n}]`).join("")}</small>
      {walked(steps).map(({ source, target, from, to, isBackwards, goesOn, document, chunkId, ...step }, index) => {
        const label = step.label || say("mentions", "提到");
        return (
          <button key={index} title={document} aria-label={`${source} → ${label} → ${target}`} aria-pressed={isShown(chunkId, target)} onClick={() => show(chunkId, target)}>
            {!goesOn && <b>{from}</b>}
            <span>{isBackwards ? `← ${label} –` : `– ${label} →`}</span>
            <b>{to}</b>
          </button>
        );
      })}
    </div>
  );
}

const Sources = window.sparkx.stable("Sources", ({ citations, paths, notices, replies, trace, save, send }) => {
  const { isWidget } = window.sparkx;
  const [sideView, setSideView] = isWidget ? useState() : useRecoilState(sideViewState);
  const busy = window.sparkx.isBusy(useChatData(), useChatSession());
  useEffect(() => window.sparkx.relayout(), []);
  const { threadId } = useChatMessages();
  useEffect(() => window.sparkx.moveTo(threadId), [threadId]);
  const button = (style, message, label, icon) => (
    <button key={message} className="sx-button" data-style={style} disabled={busy} onClick={() => send(message)}>
      {icon}
      {label}
    </button>
  );
  const shown = sideView?.elements[0]?.props;
  const isShown = (chunkId, quote) => shown?.chunkId === chunkId && shown.quote === quote;
  const show = (chunkId, quote) => setSideView(isWidget && isShown(chunkId, quote) ? undefined : window.sparkx.sourceView(chunkId, quote));
  const lines = paths.map((path, index) => <Path key={index} path={path} isShown={isShown} show={show} />);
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
              onClick={() => show(chunkId, quote)}
            >
              <b>{n}</b>
              <span>{document}</span>
              {page && <small>{say(`p. ${page}`, `第 ${page} 页`)}</small>}
            </button>
          ))}
        </div>
      )}
      {lines.length <= MOST_PATHS_UNFOLDED ? lines : (
        <details className="sx-paths" onToggle={() => window.sparkx.relayout()}>
          <summary>{say(`${lines.length} paths through the graph`, `${lines.length} 条图谱路径`)}</summary>
          {lines}
        </details>
      )}
      {isWidget && shown && <InlineSource source={shown} />}
      {notices.map(({ text, isError, line, label }, index) => (
        <div key={index} className="sx-notice" data-error={isError} role={isError ? "alert" : "note"}>
          {isError ? <AlertCircle className="sx-icon" /> : <Info className="sx-icon" />}
          <span>{text}</span>
          {line && <button className="sx-button" disabled={busy} onClick={() => send(line)}>{label}</button>}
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
