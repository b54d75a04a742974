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

// The answer above it shows the plan. A question that is added raises the limits by its share, in plain sight.
function Plan({ call, busy, reply }) {
  const { plan } = call;
  const [edits, setEdits] = useState();
  useEffect(() => window.sparkx.relayout(), [Boolean(edits)]);
  const lines = (text, separator) => text.split(separator).map((each) => each.trim()).filter(Boolean);
  const questions = edits?.questions ?? plan.questions.join("\n");
  const calls = plan.max_model_calls && plan.max_model_calls + lines(questions, "\n").length - plan.questions.length;
  const tokens = plan.max_model_calls && Math.round((plan.max_tokens * calls) / plan.max_model_calls);
  const shown = { questions, kbs: plan.kbs.join(", "), web: plan.web, max_model_calls: calls, max_tokens: tokens, ...edits };
  const bound = (name) => ({ name, value: shown[name], onChange: ({ target }) => setEdits({ ...edits, [name]: target.value }) });
  const approve = (event) => {
    event.preventDefault();
    const limits = { max_model_calls: Number(shown.max_model_calls), max_tokens: Number(shown.max_tokens) };
    const edited = { questions: lines(questions, "\n"), kbs: lines(shown.kbs, /[,，]/), web: shown.web, ...limits };
    reply({ call: call.id, verdict: "approve", ...(edits && { arguments: JSON.stringify(edited) }) });
  };
  return (
    <form className="sx-card sx-approval" aria-label={say("Research plan", "研究计划")} onSubmit={approve}>
      <div className="sx-heading" data-tone="warning">
        <ShieldQuestion className="sx-icon" />
        <div>
          <h3>{say("Research to this plan?", "是否按此计划研究？")}</h3>
          <p>{say("It will not use more than its limits.", "用量不会超过计划的上限。")}</p>
        </div>
      </div>
      {edits && (
        <div className="sx-fields">
          <label data-kind="lines">{say("Questions, one on each line", "问题，每行一个")}<textarea rows={5} required {...bound("questions")} /></label>
          <label data-kind="lines">{say("Knowledge bases (empty for all)", "知识库（不填为全部）")}<input {...bound("kbs")} /></label>
          <label>{say("Most model calls", "模型调用上限")}<input type="number" min="0" required {...bound("max_model_calls")} /></label>
          <label>{say("Most tokens", "词元上限")}<input type="number" min="0" required {...bound("max_tokens")} /></label>
          {plan.web && (
            <label data-kind="flag">
              <span>{say("Send the questions to the web too", "同时把问题发送到网页搜索")}</span>
              <input type="checkbox" checked={shown.web} onChange={({ target }) => setEdits({ ...edits, web: target.checked })} />
            </label>
          )}
        </div>
      )}
      <div className="sx-buttons">
        <button className="sx-button" data-style="primary" disabled={busy}>{edits ? say("Approve with changes", "修改后批准") : say("Approve", "批准")}</button>
        <button key={Boolean(edits)} type="button" className="sx-button" disabled={busy} onClick={() => setEdits(edits ? undefined : {})}>{edits ? say("Back", "返回") : say("Edit", "修改")}</button>
        <button type="button" className="sx-button" data-style="danger" disabled={busy} onClick={() => reply({ call: call.id, verdict: "reject" })}>{say("Drop it", "放弃")}</button>
      </div>
    </form>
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
  const page = useChatSession();
  const busy = window.sparkx.isBusy(useChatData(), page);
  const reply = (answer) => page.session.socket.emit("approval_reply", answer);
  return (
    <div className="sx-under">
      {files.map((file) => file.isPicture && <Picture key={file.url} {...file} />)}
      {files.length > 0 && (
        <div className="sx-buttons">
          {files.map((file) => <FileLink key={file.url} {...file} />)}
        </div>
      )}
      {approvals.map((call) => {
        const Card = call.plan ? Plan : Approval;
        return <Card key={call.id + call.status} call={call} busy={busy} reply={reply} />;
      })}
    </div>
  );
});

export default <Acts {...props} />;
