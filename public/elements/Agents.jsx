// Keeps the agent picker and the welcome screens up to date, as Chainlit reads them once for each page load.
// With `current`, it also turns the picker to that agent. It shows a button for each agent that is new to the page.
import { useContext, useEffect, useRef } from "react";
import { useRecoilState } from "recoil";
import { MessageSquarePlus } from "lucide-react";
import { ChainlitContext, chatProfileState, configState, useApi } from "@chainlit/react-client";

const { say, newAgents } = window.sparkx;
const SETTINGS = `/project/settings?language=${navigator.language}`;
const NO_REQUEST = { revalidateOnMount: false, revalidateOnFocus: false, revalidateOnReconnect: false };
const has = (config, name) => config.chatProfiles.some((profile) => profile.name === name);

// Chainlit keeps a copy of the settings for each agent that was picked, and goes back to it.
function Copy({ name, writers }) {
  writers[name] = useApi(`${SETTINGS}&chat_profile=${encodeURIComponent(name)}`, NO_REQUEST).mutate;
  return null;
}

const Agents = window.sparkx.stable("Agents", ({ id, current }) => {
  const api = useContext(ChainlitContext);
  const [config, setConfig] = useRecoilState(configState);
  const [picked, pick] = useRecoilState(chatProfileState);
  const writers = useRef({}).current;

  async function refresh() {
    const fresh = await (await api.get(SETTINGS)).json();
    await Promise.all(Object.values(writers).map((write) => write(fresh, { revalidate: false })));
    newAgents[id] = current ? [] : fresh.chatProfiles.filter(({ name }) => !has(config, name));
    // Chainlit's picker crashes if it appears or disappears in place. Without settings, the page is drawn anew.
    setConfig(fresh.chatProfiles.length > 1 === config.chatProfiles.length > 1 ? fresh : undefined);
    pick([current, picked].find((name) => has(fresh, name)) ?? fresh.chatProfiles[0].name);
  }

  useEffect(() => {
    if (!config) return;
    if (current && has(config, current)) pick(current);
    else if (!(id in newAgents)) refresh();
  }, [id]);

  function open(name) {
    document.getElementById("new-chat-button").click();
    pick(name);
  }

  return (
    <div className="sx-buttons sx-agents">
      {config?.chatProfiles.map(({ name }) => <Copy key={name} name={name} writers={writers} />)}
      {newAgents[id]?.map(({ name, display_name: title }) => (
        <button key={name} className="sx-button" data-style="primary" onClick={() => open(name)}>
          <MessageSquarePlus />
          {say(`Talk to ${title}`, `与“${title}”对话`)}
        </button>
      ))}
    </div>
  );
});

export default <Agents {...props} />;
