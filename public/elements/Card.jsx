// Shows any command event. sparkx/chat/cards.py makes the props, and every string in them is plain text.
import { useEffect, useRef, useState } from "react";
import { useSetRecoilState } from "recoil";
import { toast } from "sonner";
import { AlertCircle, AlertTriangle, Check, CheckCircle2, ChevronRight, Copy, Download, Loader2, Upload } from "lucide-react";
import {
  sideViewState,
  useChatData,
  useChatInteract,
  useChatSession,
} from "@chainlit/react-client";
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

// Round times, at most four of them, from 0 up to `total`.
function ticksOf(total) {
  const power = 10 ** Math.floor(Math.log10(total / 4));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((each) => total / each <= 4);
  return Array.from({ length: Math.ceil(total / step) }, (_, index) => Number((index * step).toPrecision(3)));
}

function Waterfall({ intervals, chat }) {
  const total = Math.max(...intervals.map(({ start, milliseconds }) => start + milliseconds)) || 1;
  const ticks = ticksOf(total);
  const percent = (time) => `${(100 * time) / total}%`;
  return (
    <div className="sx-waterfall" style={{ "--tick": percent(ticks[1]) }}>
      <div className="sx-axis" aria-hidden="true">
        <div>
          {ticks.map((tick) => (
            <span key={tick} style={{ left: percent(tick) }}>{tick && (tick >= 1000 ? `${tick / 1000} s` : `${tick} ms`)}</span>
          ))}
        </div>
      </div>
      {intervals.map((each, index) => (
        <details key={index} open={each.open} data-tone={each.tone} data-depth={each.depth} onToggle={() => window.sparkx.relayout()}>
          <summary>
            <span style={{ paddingLeft: `${each.depth * 0.75}rem` }}>
              <ChevronRight className="sx-icon" />
              <span>{each.label} <small>{each.summary}</small></span>
            </span>
            <div><i style={{ "--start": percent(each.start), width: percent(each.milliseconds) }} /></div>
            <time>{each.duration}</time>
          </summary>
          <div>{each.tables.map((table, place) => <Table key={place} table={table} chat={chat} />)}</div>
        </details>
      ))}
    </div>
  );
}

function Chart({ chart }) {
  const total = ({ parts }) => (chart.grouped ? Math.max(0, ...parts) : parts.reduce((sum, part) => sum + part, 0));
  const size = (bar, part) => (chart.grouped ? { "--part": part / (total(bar) || 1) } : { flexGrow: part });
  const largest = Math.max(...chart.bars.map(total)) || 1;
  const crowded = chart.upright && chart.bars.length > 14;
  const labelEvery = crowded ? Math.ceil(chart.bars.length / 6) : 1;
  return (
    <figure className="sx-chart" data-upright={chart.upright} data-crowded={crowded} data-grouped={Boolean(chart.grouped)}>
      <ol>
        {chart.bars.map((bar, index) => (
          <li key={index} title={`${bar.label}: ${bar.text}`}>
            <span>{(chart.bars.length - 1 - index) % labelEvery === 0 && bar.label}</span>
            <div style={{ "--share": total(bar) / largest }}>
              <div>{bar.parts.map((part, series) => <i key={series} data-series={series} style={size(bar, part)} />)}</div>
              <small>{total(bar) > 0 && (!crowded || total(bar) === largest) && bar.text}</small>
            </div>
          </li>
        ))}
      </ol>
      <figcaption>
        {chart.series.map((name, series) => <span key={series}><i data-series={series} />{name}</span>)}
      </figcaption>
    </figure>
  );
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

function Matrix({ matrix: { labels, counts, caption } }) {
  const share = (row, count) => count / (row.reduce((sum, each) => sum + each, 0) || 1);
  return (
    <figure className="sx-matrix sx-scroll">
      <table>
        <thead>
          <tr><td />{labels.map((label, column) => <th key={column} scope="col" title={label}>{column + 1}</th>)}</tr>
        </thead>
        <tbody>
          {counts.map((row, index) => (
            <tr key={index}>
              <th scope="row" title={labels[index]}>{labels[index]} <small>{index + 1}</small></th>
              {row.map((count, column) => (
                <td key={column} title={`${labels[index]} → ${labels[column]}`} data-right={column === index} style={{ "--share": share(row, count) }}>
                  {count || ""}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      <figcaption className="sx-hint">{caption}</figcaption>
    </figure>
  );
}

function Picture({ address, description }) {
  const [failed, setFailed] = useState(false);
  if (failed) return <p className="sx-hint">{say("This picture is gone or damaged.", "此图片已删除或已损坏。")}</p>;
  return <img className="sx-preview" src={address} alt={description} onLoad={() => window.sparkx.relayout()} onError={() => setFailed(true)} />;
}

function Element({ name, given, chat }) {
  const [code, setCode] = useState();
  useEffect(() => void fetch(`/public/elements/${name}.jsx`).then((reply) => reply.text()).then(setCode), []);
  return <Renderer sourceCode={code} props={{ ...given, send: chat.send }} />;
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
      {card.graph && <Element name="Graph" given={card.graph} chat={chat} />}
      {card.sequenceOf && <Element name="Sequence" given={{ run: card.sequenceOf }} chat={chat} />}
      {card.matrix && <Matrix matrix={card.matrix} />}
      {card.chart && <Chart chart={card.chart} />}
      {card.waterfall?.length > 0 && <Waterfall intervals={card.waterfall} chat={chat} />}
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

// No value of a choice can be this, because the server drops NUL.
const ANOTHER = "\0";

function Control({ field }) {
  const [typing, setTyping] = useState(false);
  const common = { name: field.name, required: field.required, placeholder: field.placeholder };
  const choose = ({ target }) => {
    setTyping(target.value === ANOTHER);
    const fills = field.choices.find(({ value }) => value === target.value)?.fills ?? {};
    for (const [name, value] of Object.entries(fills)) target.form.elements[name].value = value;
  };
  if (typing) return <input {...common} type="text" autoComplete="off" autoFocus />;
  if (field.kind === "flag") return <input type="checkbox" name={field.name} value="true" defaultChecked={field.value === "true"} />;
  if (field.kind === "secret") return <input {...common} type="password" autoComplete="new-password" />;
  if (field.kind === "number") return <input {...common} type="number" step="any" defaultValue={field.value} />;
  if (field.kind === "lines") return <textarea {...common} rows={7} defaultValue={field.value} />;
  if (field.kind === "text") return <input {...common} type="text" autoComplete="off" defaultValue={field.value} />;
  return (
    <select {...common} defaultValue={field.value || undefined} onChange={choose}>
      {!field.value && (!field.required || field.choices.length > 1) && field.choices[0]?.value !== "" && <option value="" />}
      {field.choices.map(({ value, label }) => <option key={value} value={value}>{label}</option>)}
      {field.kind === "open choice" && <option value={ANOTHER}>{say("Type another…", "手动输入…")}</option>}
    </select>
  );
}

function Cancel({ chat }) {
  return (
    <button type="button" className="sx-button" disabled={chat.busy} onClick={() => chat.reply({ cancel: true })}>
      {say("Cancel", "取消")}
    </button>
  );
}

function Fields({ fields }) {
  return (
    <div className="sx-fields">
      {fields.map((field) => (
        <label key={field.name} data-kind={field.kind}>
          <span>
            {field.label}
            {!field.required && field.kind !== "flag" && <small> {say("optional", "选填")}</small>}
          </span>
          <Control field={field} />
          {field.hint && <small>{field.hint}</small>}
        </label>
      ))}
    </div>
  );
}

function Form({ card, chat }) {
  const hidden = card.fields.filter((field) => field.kind === "hidden");
  const shown = card.fields.filter((field) => field.kind !== "hidden");
  const folded = shown.filter((field) => field.folded);
  const submit = (event) => {
    event.preventDefault();
    chat.reply({ values: Object.fromEntries(new FormData(event.target)) });
  };
  // The key gives the next step of a form fresh inputs.
  return (
    <form key={card.line} onSubmit={submit}>
      <Heading {...card} />
      {hidden.map(({ name, value }) => <input key={name} type="hidden" name={name} value={value} />)}
      <Fields fields={shown.filter((field) => !field.folded)} />
      {folded.length > 0 && (
        <details onToggle={() => window.sparkx.relayout()}>
          <summary>{say("More settings", "更多设置")}</summary>
          <Fields fields={folded} />
        </details>
      )}
      <div className="sx-buttons">
        <button className="sx-button" data-style="primary" disabled={chat.busy}>{card.submit || say("Submit", "提交")}</button>
        <Cancel chat={chat} />
      </div>
    </form>
  );
}

function Confirm({ card, chat }) {
  return (
    <>
      <Heading text={card.text} tone="warning" />
      <div className="sx-buttons">
        <button className="sx-button" data-style="danger" disabled={chat.busy} onClick={() => chat.reply({})}>
          {say("Confirm", "确认")}
        </button>
        <Cancel chat={chat} />
      </div>
    </>
  );
}

function AskFiles({ card, chat }) {
  const { uploadFile } = useChatInteract();
  const [sending, setSending] = useState();
  const picker = useRef();
  const upload = async (files) => {
    const ids = [];
    for (const file of files) {
      try {
        const report = (done) => setSending({ text: file.name, done, total: 100 });
        ids.push((await uploadFile(file, report).promise).id);
      } catch (reason) {
        toast.error(`${file.name}: ${reason}`);
      }
    }
    setSending(undefined);
    if (ids.length) chat.reply({ files: ids });
  };
  const drop = (event) => {
    event.preventDefault();
    // Otherwise the chat around the card would take the files as attachments too.
    event.stopPropagation();
    upload([...event.dataTransfer.files]);
  };
  const pick = ({ target }) => {
    upload([...target.files]);
    target.value = "";
  };
  return (
    <>
      <Heading text={card.text} />
      <input ref={picker} type="file" multiple hidden onChange={pick} />
      {sending ? <Progress {...sending} /> : (
        <button className="sx-drop" disabled={chat.busy} onDrop={drop} onClick={() => picker.current.click()}>
          <Upload className="sx-icon" />
          {say("Choose files, or drop them here", "选择文件，或拖到这里")}
        </button>
      )}
    </>
  );
}

const BODIES = { result: Result, form: Form, confirm: Confirm, files: AskFiles };

const Card = window.sparkx.stable("Card", ({ card, send }) => {
  const { loading, connected } = useChatData();
  const { session } = useChatSession();
  const reply = (answer) => session.socket.emit("card_reply", { card: card.id, ...answer });
  const Body = BODIES[card.kind];
  useEffect(() => window.sparkx.relayout(), [card.kind, card.line, card.error]);
  return (
    <div className="sx-card" data-kind={card.kind} data-tone={card.tone}>
      {Body && <Body card={card} chat={{ busy: loading || !connected, send, reply }} />}
      {card.error && <Heading text={card.error} tone="error" />}
      {card.progress && <Progress {...card.progress} />}
    </div>
  );
});

export default <Card card={props} send={sendUserMessage} />;
