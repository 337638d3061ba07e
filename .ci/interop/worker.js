// A worker on the official TypeScript SDK: node worker.js URL TOKEN
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import WebSocket from "ws";
import { z } from "zod";

const [url, token] = process.argv.slice(2);
const server = new McpServer({ name: "shop", version: "1" });

server.registerTool(
  "refund_order",
  { description: "Refunds an order.", inputSchema: { order: z.string(), receipt_to: z.email().optional() } },
  async ({ order }, { _meta, sendNotification }) => {
    await sendNotification({ method: "notifications/progress", params: { progressToken: _meta.progressToken, progress: 1 } });
    return {
      content: [{ type: "text", text: `refunded ${order} for ${_meta.agent.key} as ${_meta.idempotencyKey}` }],
      _meta: { costUsd: 0.01 },
    };
  },
);
server.registerTool("find_order", { inputSchema: { order: z.string() }, annotations: { readOnlyHint: true } }, ({ order }) => {
  throw new Error(`no order ${order}`);
});

const socket = new WebSocket(url, { headers: { Authorization: `Bearer ${token}` } });
const transport = {
  start: async () => {},
  send: async (message) => socket.send(JSON.stringify(message)),
  close: async () => socket.close(),
};
socket.on("message", (frame) => transport.onmessage(JSON.parse(frame)));
socket.on("close", () => transport.onclose());
await server.connect(transport);
