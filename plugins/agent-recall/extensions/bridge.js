// As much of an MCP client as it takes to use `agent-recall mcp` from an agent that has none.

import { spawn } from "node:child_process";

const REPLY_MILLISECONDS = 30_000;

export class Bridge {
  #child;
  #waiting = new Map();
  #count = 0;
  isClosed = false;

  constructor([program, ...options], cwd) {
    this.#child = spawn(program, options, { cwd, stdio: ["pipe", "pipe", "ignore"] });
    this.#child.on("error", () => this.close()).on("close", () => this.close());
    this.#child.stdin.on("error", () => this.close());
    let rest = "";
    this.#child.stdout.setEncoding("utf8").on("data", (text) => {
      const lines = (rest + text).split("\n");
      rest = lines.pop();
      lines.forEach((line) => this.#receive(line));
    });
  }

  /** Resolves to the server's instructions for the model. */
  async open(name) {
    const hello = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name, version: "1" } };
    const { instructions } = await this.request("initialize", hello);
    this.#send({ method: "notifications/initialized" });
    return instructions;
  }

  request(method, params, signal) {
    const id = ++this.#count;
    return new Promise((resolve, reject) => {
      const settle = ({ result, error }) => {
        clearTimeout(timer);
        signal?.removeEventListener("abort", giveUp);
        this.#waiting.delete(id);
        error ? reject(new Error(error.message)) : resolve(result);
      };
      const giveUp = () => settle({ error: { message: "Agent Recall did not answer. Go on without memory." } });
      const timer = setTimeout(giveUp, REPLY_MILLISECONDS);
      signal?.addEventListener("abort", giveUp);
      this.#waiting.set(id, { settle, giveUp });
      this.isClosed ? giveUp() : this.#send({ id, method, params });
    });
  }

  close() {
    this.isClosed = true;
    this.#child.kill();
    this.#waiting.forEach(({ giveUp }) => giveUp());
  }

  #send(message) {
    this.#child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }

  #receive(line) {
    try {
      const reply = JSON.parse(line);
      if (!reply.method) this.#waiting.get(reply.id)?.settle(reply);
    } catch {
      // A line that is no reply must not end the agent.
    }
  }
}
