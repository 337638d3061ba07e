// A server on the official TypeScript SDK that refuses every revision before 2026-07-28.
// With "stdio" it is a command. With "http" it accepts on the socket that the test hands it as descriptor 3.
// With "worker URL" it is a worker.
import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import WebSocket from "ws";
import { z } from "zod";

const say = (text) => ({ content: [{ type: "text", text }] });
let grown = false;
let handler;

function shop() {
  const server = new McpServer({ name: "shop", version: "1" });
  const addExtra = () => server.registerTool("extra", {}, () => say("extra"));
  if (grown) addExtra();

  const inputSchema = z.object({ region: z.string().meta({ "x-mcp-header": "Region" }) });
  server.registerTool("stock", { inputSchema }, async ({ region }, { mcpReq }) => {
    const { progressToken, idempotencyKey } = mcpReq._meta;
    await mcpReq.notify({ method: "notifications/progress", params: { progressToken, progress: 1 } });
    return { ...say(`stock in ${region} for ${idempotencyKey}`), structuredContent: { count: 3, unit: "box" } };
  });
  server.registerTool("two_rounds", {}, ({ mcpReq }) => {
    const state = mcpReq.requestState();
    return state ? say(`continued from ${state}`) : { resultType: "input_required", requestState: "halfway" };
  });
  server.registerTool("grow", {}, () => {
    grown = true;
    if (handler) handler.notify.toolsChanged();
    else addExtra();
    return say("grown");
  });
  return server;
}

if (process.argv[2] === "stdio") {
  serveStdio(shop, { legacy: "reject" });
} else if (process.argv[2] === "worker") {
  const socket = new WebSocket(process.argv[3], { headers: { Authorization: "Bearer *" } });
  const transport = {
    start: async () => {},
    send: async (message) => socket.send(JSON.stringify(message)),
    close: async () => socket.close(),
  };
  socket.on("message", (frame) => transport.onmessage(JSON.parse(frame)));
  socket.on("close", () => transport.onclose());
  serveStdio(shop, { legacy: "reject", transport });
} else {
  handler = createMcpHandler(shop, { legacy: "reject" });
  createServer(toNodeHandler(handler)).listen({ fd: 3 });
}
