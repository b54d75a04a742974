// Under an answer that used tools: the files that it wrote, and a card for each call that waits for the reader.
import { useEffect, useState } from "react";
import { AlertTriangle, Download, ShieldQuestion } from "lucide-react";
import { useChatData, useChatSession } from "@chainlit/react-client";

const { say } = window.sparkx;

function Approval({ call, busy, reply }) {
  const [mode, setMode] = useState("read");
  const [edits, setEdits] = useState({});
  const [note, setNote] = useState("");
  useEffect(() => window.sparkx.relayout(), [mode]);
  const needsChecking = call.status === "needs_checking";
  const asJson = ({ name, value, isText }) => {
    const written = edits[name] ?? value;
    return `${JSON.stringify(name)}: ${isText ? JSON.stringify(written) : written}`;
  };
  const button = (style, label, onClick) => (
    <button key={label} type="button" className="sx-button" data-style={style} disabled={busy} onClick={onClick}>{label}</button>
  );
  const decide = (verdict, more) => () => reply({ call: call.id, verdict, ...more });
  const back = button("plain", say("Back", "返回"), () => setMode("read"));
  const buttons = {
    read: [
      button("primary", say("Approve", "批准"), decide("approve")),
      call.fields.length > 0 && button("plain", say("Edit", "修改"), () => setMode("edit")),
      button("danger", say("Reject", "拒绝"), () => setMode("reject")),
    ],
    edit: [
      button("primary", say("Approve with changes", "修改后批准"), decide("approve", { arguments: `{${call.fields.map(asJson).join(",")}}` })),
      back,
    ],
    reject: [button("danger", say("Reject this call", "拒绝此调用"), decide("reject", { note })), back],
    check: [
      button("plain", say("It took effect", "已经生效"), decide("done")),
      button("plain", say("It did not: run it again", "没有生效，重新执行"), decide("retry")),
      button("plain", say("Skip it", "跳过"), decide("reject")),
    ],
  };
  const Icon = needsChecking ? AlertTriangle : ShieldQuestion;
  return (
    <div className="sx-card sx-approval" data-status={call.status} role="group" aria-label={call.tool}>
      <div className="sx-heading" data-tone="warning">
        <Icon className="sx-icon" />
        <div>
          <h3>{needsChecking ? say(`Needs checking: ${call.tool}`, `需要核实：${call.tool}`) : say(`Run ${call.tool}?`, `是否执行 ${call.tool}？`)}</h3>
          <p>
            {needsChecking
              ? say("It began with these arguments, and its result was lost. It is not repeated unless you say so.", "已用以下参数开始执行，但结果丢失。除非您同意，否则不会重复执行。")
              : call.fields.length
                ? say("It will be called with exactly these arguments.", "将完全按以下参数调用。")
                : say("It will be called with no arguments.", "调用时不带参数。")}
          </p>
        </div>
      </div>
      {mode === "edit" ? (
        <div className="sx-fields">
          {call.fields.map(({ name, label, value, isText }) => (
            <label key={name} data-kind="lines">
              {isText ? label : `${label} (JSON)`}
              <textarea
                name={name}
                rows={Math.min(14, value.split("\n").length + Math.floor(value.length / 90))}
                value={edits[name] ?? value}
                onChange={(event) => setEdits({ ...edits, [name]: event.target.value })}
              />
            </label>
          ))}
        </div>
      ) : (
        call.fields.length > 0 && (
          <dl>
            {call.fields.map(({ name, label, shown }) => [<dt key={`t${name}`}>{label}</dt>, <dd key={`d${name}`}>{shown || '""'}</dd>])}
          </dl>
        )
      )}
      {mode === "reject" && (
        <div className="sx-fields">
          <label>
            {say("What should it do instead? (optional)", "希望它怎么做？（可不填）")}
            <input name="note" maxLength={2000} value={note} onChange={(event) => setNote(event.target.value)} autoFocus />
          </label>
        </div>
      )}
      <div className="sx-buttons">{buttons[needsChecking ? "check" : mode]}</div>
    </div>
  );
}

function useFetched(url) {
  const [address, setAddress] = useState();
  useEffect(() => void window.sparkx.fetched(url).then(setAddress, console.error), [url]);
  return address;
}

function Picture({ name, url }) {
  const src = useFetched(url);
  const hide = (event) => (event.target.hidden = true);
  return src ? <img className="sx-output" src={src} alt={name} onLoad={() => window.sparkx.relayout()} onError={hide} /> : null;
}

function FileLink({ name, url }) {
  return <a className="sx-button" href={useFetched(`${url}&download=1`)} download={name.split("/").pop()}><Download />{name}</a>;
}

const Acts = window.sparkx.stable("Acts", ({ approvals, files }) => {
  const { loading, connected } = useChatData();
  const { session } = useChatSession();
  const reply = (answer) => session.socket.emit("approval_reply", answer);
  return (
    <div className="sx-under">
      {files.map((file) => file.isPicture && <Picture key={file.url} {...file} />)}
      {files.length > 0 && (
        <div className="sx-buttons">
          {files.map((file) => <FileLink key={file.url} {...file} />)}
        </div>
      )}
      {approvals.map((call) => <Approval key={call.id + call.status} call={call} busy={loading || !connected} reply={reply} />)}
    </div>
  );
});

export default <Acts {...props} />;
