// Shows any command event. sparkx/chat/cards.py makes the props, and every string in them is plain text.
import { useEffect, useRef, useState } from "react";
import { useSetRecoilState } from "recoil";
import { AlertCircle, AlertTriangle, Check, CheckCircle2, Copy, Download, Loader2 } from "lucide-react";
import { sideViewState, useChatData, useChatSession } from "@chainlit/react-client";
import { Renderer } from "@/components/renderer";

const { say } = window.sparkx;
const ICONS = { success: CheckCircle2, warning: AlertTriangle, error: AlertCircle };

function Heading({ title, text, tone }) {
  const Icon = ICONS[tone];
  if (!title && !text) return null;
  return (
    <div className="sx-heading" data-tone={tone} role={tone === "error" ? "alert" : undefined}>
      {Icon && <Icon className="sx-icon" />}
      <div>
        {title && <h3>{title}</h3>}
        {text && <p>{text}</p>}
      </div>
    </div>
  );
}

function Buttons({ buttons, download, link, chat }) {
  if (!buttons.length && !download && !link) return null;
  return (
    <div className="sx-buttons">
      {link && <a className="sx-button" data-style="primary" href={link.address} target="_blank">{link.label}</a>}
      {download && <a className="sx-button" href={download} download><Download />{say("Download", "下载")}</a>}
      {buttons.map(({ label, line, style }, index) => (
        <button key={index} className="sx-button" data-style={style} disabled={chat.busy} onClick={() => chat.send(line)}>
          {label}
        </button>
      ))}
    </div>
  );
}

function Actions({ row, chat }) {
  const setSideView = useSetRecoilState(sideViewState);
  return (
    <>
      {row.chunkId && (
        <button className="sx-button" onClick={() => setSideView(window.sparkx.sourceView(row.chunkId))}>
          {say("Open", "打开")}
        </button>
      )}
      <Buttons buttons={row.buttons} download={row.download} chat={chat} />
    </>
  );
}

function Grid({ table, chat }) {
  const hasActions = table.rows.some((row) => row.buttons.length || row.chunkId || row.download);
  return (
    <div className="sx-scroll">
      <table className="sx-table" data-pairs={!table.columns.length}>
        {table.columns.length > 0 && (
          <thead>
            <tr>
              {table.columns.map((column, index) => <th key={index}>{column}</th>)}
              {hasActions && <th />}
            </tr>
          </thead>
        )}
        <tbody>
          {table.rows.map((row, index) => (
            <tr key={index} data-tone={row.tone}>
              {row.cells.map((cell, column) => (
                <td key={column} data-short={cell.length <= 12} data-long={cell.length > 60}>{cell}</td>
              ))}
              {hasActions && <td className="sx-actions"><Actions row={row} chat={chat} /></td>}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Entries({ table, chat }) {
  return (
    <ol className="sx-entries">
      {table.rows.map((row, index) => (
        <li key={index}>
          <header>
            <b>{row.cells[0]}</b>
            <div className="sx-actions"><Actions row={row} chat={chat} /></div>
          </header>
          {row.cells.at(-1) && <p>{row.cells.at(-1)}</p>}
          <dl>
            {row.cells.slice(1, -1).map((cell, column) => cell && (
              <div key={column}><dt>{table.columns[column + 1]}</dt><dd>{cell}</dd></div>
            ))}
          </dl>
        </li>
      ))}
    </ol>
  );
}

// Commands page their own lists. This is for a table beside one, such as who a base is shared with.
const ROWS_AT_ONCE = 50;

function Table({ table, chat }) {
  const [count, setCount] = useState(table.columns.length ? ROWS_AT_ONCE : Infinity);
  const Rows = table.listed ? Entries : Grid;
  const left = table.rows.length - count;
  const rows = (
    <>
      <Rows table={{ ...table, rows: table.rows.slice(0, count) }} chat={chat} />
      {left > 0 && (
        <button className="sx-button" onClick={() => setCount(count + ROWS_AT_ONCE)}>
          {say(`Show more (${left} left)`, `显示更多（还有 ${left} 条）`)}
        </button>
      )}
    </>
  );
  if (table.folded) return <details onToggle={() => window.sparkx.relayout()}><summary>{table.title}</summary>{rows}</details>;
  return <section>{table.title && <h4>{table.title}</h4>}{rows}</section>;
}

function Tree({ branches, chat }) {
  return (
    <ul className="sx-tree">
      {branches.map((branch, index) => (
        <li key={index}>
          <div>
            <b>{branch.label}</b>
            {branch.badge && <mark>{branch.badge}</mark>}
            <small title={branch.summary}>{branch.summary}</small>
            <div className="sx-actions"><Buttons buttons={branch.buttons} chat={chat} /></div>
          </div>
          {branch.children.length > 0 && <Tree branches={branch.children} chat={chat} />}
        </li>
      ))}
    </ul>
  );
}

function Picture({ address, description }) {
  const [failed, setFailed] = useState(false);
  if (failed) return <p className="sx-hint">{say("This picture is gone or damaged.", "此图片已删除或已损坏。")}</p>;
  return <img className="sx-preview" src={address} alt={description} onLoad={() => window.sparkx.relayout()} onError={() => setFailed(true)} />;
}

// Another file of this folder. Each is fetched and compiled only by the cards that show it.
function Element({ element, ...given }) {
  const [code, setCode] = useState();
  useEffect(() => void window.sparkx.elementCode(element).then(setCode), []);
  return <Renderer sourceCode={code} props={given} />;
}

function Secret({ secret }) {
  const [copied, setCopied] = useState(false);
  const code = useRef();
  const copy = async () => {
    // Pages served over plain HTTP have no clipboard API.
    getSelection().selectAllChildren(code.current);
    await (navigator.clipboard?.writeText(secret) ?? document.execCommand("copy"));
    setCopied(true);
  };
  return (
    <div className="sx-secret">
      <code ref={code}>{secret}</code>
      <button className="sx-button" onClick={copy}>
        {copied ? <Check /> : <Copy />}
        {copied ? say("Copied", "已复制") : say("Copy", "复制")}
      </button>
    </div>
  );
}

const PREVIEWED_CHARACTERS = 5000;

function CsvFile({ text, name }) {
  const save = () => {
    // Without the mark, Excel reads Chinese as the system's old encoding.
    const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  return (
    <>
      <pre className="sx-body">{text.slice(0, PREVIEWED_CHARACTERS)}{text.length > PREVIEWED_CHARACTERS && "…"}</pre>
      <div className="sx-buttons"><button className="sx-button" onClick={save}><Download />{say("Download", "下载")}</button></div>
    </>
  );
}

function Result({ card, chat }) {
  const suggestions = card.suggestions.map((question) => ({ label: question, line: question, style: "suggestion" }));
  return (
    <>
      <Heading {...card} />
      {card.secret && <Secret secret={card.secret} />}
      {card.snippet && <Secret secret={card.snippet} />}
      {card.tree?.length > 0 && <div className="sx-scroll"><Tree branches={card.tree} chat={chat} /></div>}
      {card.picture && <Picture {...card.picture} />}
      {card.graph && <Element element="Graph" {...card.graph} send={chat.send} />}
      {card.sequenceOf && <Element element="Sequence" run={card.sequenceOf} send={chat.send} />}
      {(card.matrix || card.chart || card.waterfall?.length > 0) && <Element element="Charts" card={card} chat={chat} Table={Table} />}
      {card.tables.map((table, index) => <Table key={index} table={table} chat={chat} />)}
      {card.note && <p className="sx-hint">{card.note}</p>}
      {card.body && (card.saveAs ? <CsvFile text={card.body} name={card.saveAs} /> : <pre className="sx-body">{card.body}</pre>)}
      <Buttons buttons={suggestions} chat={chat} />
      <Buttons buttons={card.buttons} download={card.download} link={card.link} chat={chat} />
    </>
  );
}

function Progress({ text, done, total }) {
  const percent = total ? Math.min(100, Math.round((100 * done) / total)) : undefined;
  return (
    <div className="sx-progress" role="status">
      <div>
        <Loader2 className="sx-icon animate-spin" />
        <span>{text}</span>
        {percent !== undefined && <small>{percent}%</small>}
      </div>
      {percent !== undefined && <progress max="100" value={percent} />}
    </div>
  );
}

const Card = window.sparkx.stable("Card", ({ card, send }) => {
  const page = useChatSession();
  const reply = (answer) => page.session.socket.emit("card_reply", { card: card.id, ...answer });
  const chat = { busy: window.sparkx.isBusy(useChatData(), page), send, reply };
  const asks = card.kind && card.kind !== "result";
  useEffect(() => window.sparkx.relayout(), [card.kind, card.line, card.error]);
  return (
    <div className="sx-card" data-kind={card.kind} data-tone={card.tone}>
      {card.kind === "result" && <Result card={card} chat={chat} />}
      {asks && <Element element="Asking" card={card} chat={chat} Heading={Heading} Progress={Progress} />}
      {card.error && <Heading text={card.error} tone="error" />}
      {card.progress && <Progress {...card.progress} />}
    </div>
  );
});

export default <Card card={props} send={sendUserMessage} />;
