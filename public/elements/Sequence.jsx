// The messages of a run's teams as a sequence diagram. A message opens to its whole text, and a member to its thread.
import { useEffect, useState } from "react";

const { say } = window.sparkx;
const OUTSIDERS = new Map([["person", say("You", "您")], ["arbiter", say("Arbiter", "仲裁者")]]);
const label = (name) => OUTSIDERS.get(name) ?? name;

function Message({ message, number, actors }) {
  const centre = (name) => (100 * (actors.indexOf(name) + 0.5)) / actors.length;
  const from = centre(message.sender);
  const time = new Date(message.time).toLocaleTimeString([], { hour12: false });
  return (
    <details className="sx-message" onToggle={() => window.sparkx.relayout()}>
      <summary aria-label={`${number}. ${label(message.sender)} → ${message.receivers.map(label).join(", ")}: ${message.text}`}>
        <span className="sx-said"><small>{number} · {time}</small> {message.text || say("(withheld)", "（不再显示）")}</span>
        <span className="sx-arrows">
          {message.receivers.map(centre).map((to) => (
            <i key={to} data-way={to > from ? "right" : "left"} style={{ left: `${Math.min(from, to)}%`, width: `${Math.abs(to - from)}%` }} />
          ))}
          <b style={{ left: `${from}%` }} />
        </span>
      </summary>
      <p>{message.text}</p>
    </details>
  );
}

function Team({ messages, run, send }) {
  const actors = [...new Set(messages.flatMap((each) => [each.sender, ...each.receivers]))];
  const thread = (name) => () => send(`/run thread ${run} ${name}`);
  return (
    <div className="sx-scroll">
      <div className="sx-sequence" style={{ "--actors": actors.length }} role="group" aria-label={say("Messages", "消息")}>
        <div className="sx-actors">
          {actors.map((name) => (
            <button key={name} className="sx-button" title={label(name)} disabled={OUTSIDERS.has(name)} onClick={thread(name)}>{label(name)}</button>
          ))}
        </div>
        {messages.map((each, index) => <Message key={each.id} message={each} number={index + 1} actors={actors} />)}
      </div>
    </div>
  );
}

const Sequence = window.sparkx.stable("Sequence", ({ run, send }) => {
  const [messages, setMessages] = useState([]);
  const load = async () => {
    const reply = await fetch(`/chat/runs/${run}/messages`).catch(() => {});
    // A refusal is of a run that has been deleted, which leaves nothing to draw.
    setMessages(reply?.ok ? await reply.json() : reply?.status < 500 ? [] : null);
  };
  useEffect(() => void load(), [run]);
  useEffect(() => window.sparkx.relayout(), [messages]);
  if (!messages) {
    return (
      <div className="sx-notice" data-error="true" role="alert">
        <span>{say("The team's messages could not be loaded.", "无法加载团队的消息。")}</span>
        <button className="sx-button" onClick={load}>{say("Try again", "重试")}</button>
      </div>
    );
  }
  const teams = [...new Set(messages.map((each) => each.team))];
  return teams.map((team) => <Team key={team} messages={messages.filter((each) => each.team === team)} run={run} send={send} />);
});

export default <Sequence {...props} />;
