// The cards that ask for something: a form, a confirmation or files. Card.jsx loads this file, and lends it its
// `Heading` and `Progress`.
import { useEffect, useId, useRef, useState } from "react";
import { toast } from "sonner";
import { Upload } from "lucide-react";
import { useChatInteract } from "@chainlit/react-client";

const { say } = window.sparkx;

// No value of a choice can be this, because the server drops NUL.
const ANOTHER = "\0";

function Control({ field }) {
  const [typing, setTyping] = useState(false);
  const list = useId();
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
  if (field.kind === "text") {
    return (
      <>
        <input {...common} type="text" autoComplete="off" defaultValue={field.value} list={field.choices.length ? list : undefined} />
        {field.choices.length > 0 && <datalist id={list}>{field.choices.map(({ value }) => <option key={value} value={value} />)}</datalist>}
      </>
    );
  }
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

function Form({ card, chat, Heading }) {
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

function Confirm({ card, chat, Heading }) {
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

function AskFiles({ card, chat, Heading, Progress }) {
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

const BODIES = { form: Form, confirm: Confirm, files: AskFiles };

const Asking = window.sparkx.stable("Asking", (given) => {
  const Body = BODIES[given.card.kind];
  useEffect(() => window.sparkx.relayout(), []);
  return <Body {...given} />;
});

export default <Asking {...props} />;
