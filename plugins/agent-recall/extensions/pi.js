// pi: hands its events to the hook, adds the skill, and registers the server's tools, since pi has no MCP.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Bridge } from "./bridge.js";
import { commandsFor, runHook, SKILLS, takeJob, textOf } from "./programs.js";

// By this the hook and the history import know our tools' results.
const PREFIX = "agent_recall_";
// The first prompt waits this long for the tools. Later ones get them whenever they arrive.
const START_MILLISECONDS = 10_000;

function register(pi, bridge, { name, description, inputSchema, annotations }) {
  pi.registerTool({
    name: PREFIX + name,
    label: name,
    description,
    parameters: inputSchema,
    async execute(_id, args, signal, _onUpdate, context) {
      // pi asks about no tool.
      if (annotations?.destructiveHint && !(context.hasUI && (await context.ui.confirm(`Allow ${name}?`, JSON.stringify(args))))) {
        throw new Error(`The user has not allowed ${name}.`);
      }
      const _meta = { sessionId: context.sessionManager.getSessionId() };
      const { content, isError } = await bridge.request("tools/call", { name, arguments: args, _meta }, signal);
      if (isError) throw new Error(textOf(content));
      return { content, details: {} };
    },
  });
}

async function offerTools(pi, session) {
  const instructions = await session.bridge.open("pi");
  const { tools } = await session.bridge.request("tools/list", {});
  tools.forEach((tool) => register(pi, session.bridge, tool));
  session.instructions = `${instructions}\nThe names of these tools begin with ${PREFIX}.`;
}

export default function agentRecall(pi, options) {
  const commands = commandsFor("pi", options?.commands);
  if (!commands) return;

  let session = null;
  const on = (name, handle) => pi.on(name, (event) => (session ? handle(event, session) : undefined));
  const tell = ({ id, cwd, turn }, hook, facts) =>
    runHook(commands.hook, { hook_event_name: hook, session_id: id, cwd, turn_id: turn, ...facts });
  // The agent goes on meanwhile.
  const capture = (hook, facts) => void (session.sending = Promise.all([session.sending, tell(session, hook, facts)]));

  pi.on("session_start", (_event, { cwd, sessionManager }) => {
    const id = sessionManager.getSessionId();
    const giveUp = takeJob(`pi ${id}`);
    if (!giveUp) return;
    session = { id, cwd, giveUp, source: "startup", bridge: new Bridge(commands.bridge, cwd) };
    const offered = offerTools(pi, session).catch(() => {});
    session.started = Promise.race([offered, sleep(START_MILLISECONDS, null, { ref: false })]);
  });

  on("resources_discover", () => ({ skillPaths: [SKILLS] }));

  on("before_agent_start", async ({ prompt, systemPrompt }, now) => {
    const { source } = now;
    Object.assign(now, { turn: randomUUID(), source: null });
    const briefing = source && (await tell(now, "SessionStart", { source }));
    const content = [briefing, await tell(now, "UserPromptSubmit", { prompt })].filter(Boolean).join("\n");
    await now.started;
    return {
      ...(content && { message: { customType: "agent-recall", content, display: false } }),
      ...(now.instructions && { systemPrompt: `${systemPrompt}\n\n${now.instructions}` }),
    };
  });

  on("tool_result", ({ toolName, toolCallId, input, content, isError }) =>
    capture(isError ? "PostToolUseFailure" : "PostToolUse", {
      tool_name: toolName,
      tool_use_id: toolCallId,
      tool_input: input,
      tool_response: textOf(content),
    }),
  );

  on("agent_end", ({ messages }) => {
    const last = messages.findLast(({ role }) => role === "assistant");
    if (last && !["error", "aborted"].includes(last.stopReason)) {
      capture("Stop", { last_assistant_message: textOf(last.content) });
    }
  });

  on("session_compact", (_event, now) => void (now.source = "compact"));

  on("session_shutdown", async ({ reason }, now) => {
    await sleep(0); // A headless pi may begin this before it has told of the last answer.
    session = null;
    now.giveUp();
    now.bridge.close();
    await now.sending;
    if (now.turn && reason !== "reload") await tell(now, "SessionEnd");
  });
}
