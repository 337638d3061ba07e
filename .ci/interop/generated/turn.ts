// A turn on a client generated from the OpenAPI document, whose types are in api.ts: node turn.js URL TOKEN
import createClient from "openapi-fetch";
import type { paths } from "./api.js";

declare const process: { argv: string[] };
const [baseUrl, token] = process.argv.slice(2);
const api = createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${token}` } });
const path = { agent: "acme/@maria/notes" };

function must<T>({ data, error }: { data?: T; error?: { error: { message: string } } }): T {
  if (data === undefined) throw new Error(error?.error.message);
  return data;
}

const missing = await api.GET("/v1/agents/{agent}", { params: { path } });
console.log(missing.error?.error.type);

const defined = must(await api.PUT("/v1/agents/{agent}", { params: { path }, body: { model: "test:echo", idle_timeout: "infinity" } }));
console.log(defined.id);

const reply = must(await api.POST("/v1/agents/{agent}/reply", { params: { path }, body: { content: "Hello." } }));
console.log(reply.status, reply.text);

const page = must(
  await api.GET("/v1/agents/{agent}/events", {
    params: { path, query: { after: defined.cursor, types: ["wardrik.run.started", "wardrik.run.completed"] } },
  }),
);
console.log(...page.events.map((event) => event.type));

// The types are worth something only if they refuse mistakes.
// @ts-expect-error
void (() => api.POST("/v1/agents/{agent}/reply", { params: { path }, body: { content: 7 } }));
// @ts-expect-error
void (() => reply.status === "finished");
