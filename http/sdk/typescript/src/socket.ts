import { setTimeout as sleep } from "node:timers/promises";
import type WebSocket from "ws";
import { resultOf } from "./result.js";
import { type Call, deferred, type Tool } from "./tool.js";

const pingEvery = 15_000;
const graceTime = 10_000;
/** Lets calls that were sent before the tools were withdrawn arrive. */
const settleTime = 250;

type ID = string | number;
type Meta = Pick<Call, "conversation" | "run" | "principal" | "idempotencyKey"> & {
  agent: { key: string };
  progressToken?: ID;
};
type CallParams = { name: string; arguments?: unknown; _meta: Meta };
type Rpc = { id?: ID; method?: string; params: CallParams & { requestId: ID } };

/** One connection, on which the worker is an MCP server. */
export class Session {
  /** Resolves when the connection has ended, and its calls have been aborted. */
  readonly closed: Promise<void>;
  readonly #calls = new Map<ID | undefined, AbortController>();

  constructor(
    private readonly socket: WebSocket,
    private tools: Tool[],
    private offered = tools,
  ) {
    let answered = true;
    const pinging = setInterval(() => {
      if (!answered) return socket.terminate();
      answered = false;
      socket.ping();
    }, pingEvery);
    socket.on("pong", () => (answered = true));
    socket.on("message", (frame) => this.#handle(String(frame)).catch(() => socket.terminate()));
    this.closed = new Promise((resolve) =>
      socket.once("close", () => {
        clearInterval(pinging);
        for (const call of this.#calls.values()) call.abort();
        this.#calls.clear();
        resolve();
      }),
    );
  }

  /** Lets calls finish before it closes, since one that is cut off may have to wait on a person. */
  async withdraw(): Promise<void> {
    this.offered = [];
    this.#write({ method: "notifications/tools/list_changed" });
    const until = Date.now() + graceTime;
    do await sleep(settleTime);
    while (this.#calls.size > 0 && Date.now() < until);
    this.socket.close(1000, "the worker stopped");
  }

  async #handle(frame: string): Promise<void> {
    const { id, method, params }: Rpc = JSON.parse(frame);
    switch (method) {
      case "initialize": {
        const serverInfo = { name: "wardrik-typescript", version: "1" };
        const capabilities = { tools: { listChanged: true } };
        return this.#write({ id, result: { protocolVersion: "2025-06-18", capabilities, serverInfo } });
      }
      case "ping":
        return this.#write({ id, result: {} });
      case "tools/list":
        return this.#write({ id, result: { tools: this.offered.map((tool) => tool.listing) } });
      case "tools/call":
        return this.#call(id, params);
      case "notifications/cancelled":
        this.#calls.get(params.requestId)?.abort();
        this.#calls.delete(params.requestId);
        return;
    }
    if (id !== undefined && method) this.#write({ id, error: { code: -32601, message: "method not found" } });
  }

  async #call(id: ID | undefined, params: CallParams): Promise<void> {
    const { agent, conversation, run, principal, idempotencyKey, progressToken } = params._meta;
    const running = new AbortController();
    const progress = (done: number, total?: number) =>
      this.#write({ method: "notifications/progress", params: { progressToken, progress: done, total } });
    const call: Call = { agent: agent.key, conversation, run, principal, idempotencyKey, signal: running.signal, progress };
    this.#calls.set(id, running);
    const result = await this.#run(params, call).catch((cause) =>
      resultOf(cause instanceof Error ? cause : new Error(String(cause))),
    );
    this.#calls.delete(id);
    const _meta = { ...(result._meta as object), ...(Number.isFinite(call.costUsd) && { costUsd: call.costUsd }) };
    if (!running.signal.aborted) this.#write({ id, result: { ...result, _meta } });
  }

  async #run({ name, arguments: input = {} }: CallParams, call: Call) {
    const tool = this.tools.find((one) => one.name === name);
    if (!tool) throw new Error(`this worker has no tool ${JSON.stringify(name)}`);
    const value = await tool.run(input, call);
    return value === deferred ? { content: [], _meta: { deferred: true } } : resultOf(value);
  }

  #write(message: object): void {
    this.socket.send(JSON.stringify({ jsonrpc: "2.0", ...message }));
  }
}
