import { text } from "node:stream/consumers";
import WebSocket from "ws";
import type { Client } from "./client.js";
import { isOutage, outage, refusal, WardrikError } from "./errors.js";
import { pause } from "./failover.js";
import { Session } from "./socket.js";
import type { Tool } from "./tool.js";
import type { CallOptions } from "./transport.js";

export { type Call, deferred, type Tool, tool, type ToolOptions } from "./tool.js";

/**
 * Offers tools to the agents that the client's token reaches, until the signal is aborted. It connects again whenever
 * it loses its node, and rejects only if the tools or the token are refused. Running calls get ten seconds to finish.
 */
export async function serve(client: Client, tools: Tool[], { signal }: CallOptions = {}): Promise<void> {
  if (tools.length === 0 || new Set(tools.map((one) => one.name)).size < tools.length) {
    throw new WardrikError("invalid_request", "tools: give at least one, each with a name of its own");
  }
  for (let failures = 0; !signal?.aborted; failures++) {
    try {
      const began = Date.now();
      await client.nodes.failover(async (url) => {
        await attend(await connect(client, url, tools), signal);
        client.nodes.passOver(url);
      }, signal);
      if (Date.now() - began > 1000) failures = 0;
    } catch (error) {
      if (!signal?.aborted && !isOutage(error)) throw error;
    }
    await pause(failures, signal).catch(() => {}); // the loop ends
  }
}

async function connect(client: Client, url: string, tools: Tool[]): Promise<Session> {
  const headers = await client.authorization();
  const socket = new WebSocket(`${url.replace(/^http/, "ws")}/v1/workers`, { headers, handshakeTimeout: 20_000 });
  return new Promise((resolve, reject) => {
    socket.on("error", (cause) => reject(outage(cause)));
    socket.once("unexpected-response", async (_, response) => {
      reject(refusal(response.statusCode ?? 0, await text(response).catch(() => "")));
      socket.terminate();
    });
    socket.once("open", () => {
      client.nodes.reached = true;
      resolve(new Session(socket, tools));
    });
  });
}

async function attend(session: Session, signal?: AbortSignal): Promise<void> {
  const withdraw = () => session.withdraw();
  signal?.addEventListener("abort", withdraw);
  if (signal?.aborted) await withdraw();
  await session.closed;
  signal?.removeEventListener("abort", withdraw);
}
