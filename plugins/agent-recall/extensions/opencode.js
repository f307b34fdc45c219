// OpenCode: hands its events to the hook, and adds the MCP server, the skill and /recall.

import { randomBytes } from "node:crypto";
import { commandsFor, runHook, SKILLS, takeJob, textOf } from "./programs.js";

const SERVER = "agent-recall";
const RECALL = {
  description: "Search your memory",
  // What stands between these tags is not captured as the user's words.
  template:
    `$ARGUMENTS\n\n<agent-recall>The user typed /recall. Call ${SERVER}_memory_recall with the words above, ` +
    `or ${SERVER}_memory_list if there are none. Say briefly what you found, and change nothing.</agent-recall>`,
};

function configure(config, bridge) {
  (config.mcp ??= {})[SERVER] ??= { type: "local", command: bridge };
  (config.command ??= {}).recall ??= RECALL;
  ((config.skills ??= {}).paths ??= []).push(SKILLS);
  // OpenCode runs MCP tools unasked. A rule of the user's for every tool stands.
  const rules = (config.permission ??= {});
  if (typeof rules === "object" && !Object.keys(rules).some((name) => name === "*" || name.startsWith(SERVER))) {
    rules[`${SERVER}_memory_forget`] = "ask";
  }
}

export default async function agentRecall({ client, directory }, options) {
  const commands = commandsFor("opencode", options?.commands);
  const giveUp = commands && takeJob(`opencode ${directory}`);
  if (!giveUp) return {};

  const sessions = new Map();
  let sending = Promise.resolve();
  const tell = (id, hook, facts) =>
    runHook(commands.hook, { hook_event_name: hook, session_id: id, cwd: directory, turn_id: sessions.get(id).turn, ...facts });
  // The agent goes on meanwhile.
  const capture = (...event) => (sending = Promise.all([sending, tell(...event)]));

  function finishTurn(id) {
    const session = sessions.get(id);
    if (session?.answer) capture(id, "Stop", { last_assistant_message: session.answer });
    if (session) session.answer = "";
  }

  async function isSubagent(id) {
    return Boolean((await client.session.get({ path: { id } }).catch(() => null))?.data?.parentID);
  }

  return {
    config: async (config) => configure(config, commands.bridge),

    async "chat.message"({ sessionID: id }, { message, parts }) {
      if (!sessions.has(id)) {
        if (await isSubagent(id)) return; // No user typed its prompt.
        sessions.set(id, { source: "startup" });
      }
      const session = sessions.get(id);
      const { source } = session;
      Object.assign(session, { turn: message.id, source: null });
      const briefing = source && (await tell(id, "SessionStart", { source }));
      const recalled = await tell(id, "UserPromptSubmit", { prompt: textOf(parts) });
      const text = [briefing, recalled].filter(Boolean).join("\n");
      if (!text) return;
      // Parts are ordered by id, which begins with the time, as the message's does.
      const partId = `prt_${message.id.slice(4, 16)}${randomBytes(7).toString("hex")}`;
      parts.push({ id: partId, sessionID: id, messageID: message.id, type: "text", synthetic: true, text });
    },

    async "tool.execute.after"({ tool, sessionID: id, callID, args }, result) {
      if (!sessions.has(id)) return;
      const response = result?.output ?? result?.content;
      capture(id, "PostToolUse", { tool_name: tool, tool_use_id: callID, tool_input: args, tool_response: response });
    },

    async "experimental.session.compacting"({ sessionID: id }) {
      finishTurn(id);
      if (sessions.has(id)) Object.assign(sessions.get(id), { source: "compact", isCompacting: true });
    },

    async "experimental.text.complete"({ sessionID: id }, { text }) {
      const session = sessions.get(id);
      if (session && !session.isCompacting) session.answer = text;
    },

    async event({ event: { type, properties } }) {
      const { sessionID: id, part } = properties ?? {};
      if (type === "session.idle") finishTurn(id);
      if (["session.idle", "session.compacted"].includes(type) && sessions.has(id)) sessions.get(id).isCompacting = false;
      if (part?.type === "tool" && part.state.status === "error" && sessions.has(part.sessionID)) {
        const { input, error } = part.state;
        capture(part.sessionID, "PostToolUseFailure", { tool_name: part.tool, tool_use_id: part.callID, tool_input: input, error });
      }
    },

    async dispose() {
      giveUp();
      for (const id of sessions.keys()) finishTurn(id);
      await sending;
      await Promise.all([...sessions.keys()].map((id) => tell(id, "SessionEnd")));
    },
  };
}
