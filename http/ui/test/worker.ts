import type { TestContext } from "node:test";
import { WebSocket } from "ws";
import { api, home, stage, until } from "./cluster";

export type Tool = { description: string; readOnly?: boolean; run(given: any, socket: WebSocket): unknown };

/** What a tool returns to say that its result will come later. */
export const deferred = Symbol("deferred");

/** Connects a worker for the length of a test, and gives the names of the calls that it gets. */
export async function work(t: TestContext, tools: Record<string, Tool>) {
  const calls: string[] = [];
  const socket = new WebSocket(`${home.replace("http", "ws")}/v1/workers`, { headers: { Authorization: `Bearer ${stage.token}` } });
  const methods: Record<string, (params: any) => unknown> = {
    initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "shop", version: "1" } }),
    "tools/list": () => ({
      tools: Object.entries(tools).map(([name, { description, readOnly }]) => ({
        name,
        description,
        inputSchema: { type: "object" },
        annotations: { readOnlyHint: !!readOnly, openWorldHint: false },
      })),
    }),
    async "tools/call"({ name, arguments: given }) {
      calls.push(name);
      try {
        const result = await tools[name]!.run(given, socket);
        if (result === deferred) return { content: [], _meta: { deferred: true } };
        return typeof result === "string" ? { content: [{ type: "text", text: result }] } : { content: [], structuredContent: result };
      } catch (cause) {
        return { isError: true, content: [{ type: "text", text: (cause as Error).message }] };
      }
    },
  };
  socket.on("message", async (frame) => {
    const { id, method, params } = JSON.parse(String(frame));
    if (id !== undefined) socket.send(JSON.stringify({ jsonrpc: "2.0", id, result: (await methods[method]?.(params)) ?? {} }));
  });
  const offered = async () => JSON.stringify(await api("GET", "deployment/workers")).includes(`"workers/${Object.keys(tools)[0]}"`);
  t.after(async () => {
    socket.close();
    await until("the worker to leave", async () => !(await offered()));
  });
  await until("the worker's tools", offered);
  return calls;
}

export const shop: Record<string, Tool> = {
  lookup_order: {
    description: "Finds an order, with its items and delivery.",
    readOnly: true,
    run: ({ order }) => ({ order, item: "Stoneware teapot", paid: 42.5, delivered: true }),
  },
  refund: { description: "Pays an order back to the card that paid for it.", run: ({ order }) => ({ order, refund: "re_8841", status: "sent" }) },
};
