// Finds and runs Agent Recall's programs, for the agents whose plugins are JavaScript.

import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";

export const SKILLS = fileURLToPath(new URL("../skills", import.meta.url));
// The hook gives up by itself within two seconds. This is for one that cannot even start.
const HOOK_MILLISECONDS = 5000;

function find(name) {
  const home = process.env.AGENT_RECALL_HOME || join(homedir(), ".agent-recall");
  const onPath = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  return [join(home, "bin"), ...onPath, join(homedir(), ".local", "bin")]
    .map((folder) => join(folder, process.platform === "win32" ? `${name}.exe` : name))
    .find((path) => existsSync(path));
}

/** The command lines of the hook and the MCP bridge, or null if they are not installed. `connect` gives its own. */
export function commandsFor(client, given) {
  const commands = given ?? {
    hook: [find("agent-recall-hook"), client, "--plugin"],
    bridge: [find("agent-recall"), "plugin-mcp", client],
  };
  return [commands.hook, commands.bridge].every(([program]) => program && existsSync(program)) ? commands : null;
}

/** Resolves to the context that the hook gives, which is empty if anything goes wrong. */
export function runHook([program, ...options], payload) {
  return new Promise((resolve) => {
    const child = spawn(program, options, { stdio: ["pipe", "pipe", "ignore"], timeout: HOOK_MILLISECONDS });
    let output = "";
    child.stdout.setEncoding("utf8").on("data", (text) => (output += text));
    child.on("error", () => resolve("")).on("close", () => resolve(output));
    child.stdin.on("error", () => {}).end(JSON.stringify(payload));
  })
    .then((output) => JSON.parse(output).hookSpecificOutput.additionalContext)
    .catch(() => "");
}

/** A plugin that is installed twice is loaded twice. Only the first to ask gets a function, which gives the job up. */
export function takeJob(name) {
  const taken = (globalThis[Symbol.for("agent-recall.jobs")] ??= new Set());
  if (taken.has(name)) return null;
  taken.add(name);
  return () => taken.delete(name);
}

export function textOf(parts) {
  return parts.flatMap((part) => (part.type === "text" && !part.synthetic ? [part.text] : [])).join("\n");
}
