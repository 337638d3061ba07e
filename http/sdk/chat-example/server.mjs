// A shop's web server. It serves the chat page, and gives each customer a token that can only chat.
import { randomUUID } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { Client } from "../typescript/dist/index.js"; // in your own project: from "wardrik"

const urls = (process.env.WARDRIK_URL ?? "http://127.0.0.1:4747").split(",");
const wardrik = new Client({ url: urls, retryFor: 30 });

await wardrik.agent.define("shop/support", {
  model: process.env.MODEL || "test:echo",
  instructions: "You help the customers of a teapot shop. Be brief.",
});

// A real shop reads its own session here. This one trusts a random cookie.
function customerOf(request, response) {
  const customer = request.headers.cookie?.match(/customer=([0-9a-f-]{36})/)?.[1] ?? randomUUID();
  response.setHeader("Set-Cookie", `customer=${customer}; HttpOnly; SameSite=Strict`);
  return customer;
}

async function tokenRoute(request, response) {
  const issued = await wardrik.tokens.create({
    name: "chat page",
    principal: `shop/@${customerOf(request, response)}`,
    roles: ["chatter"],
    resources: ["shop/agent/support"],
    expires_in: 3600,
  });
  response.writeHead(200, { "Content-Type": "application/json" }).end(JSON.stringify({ token: issued.secret, urls }));
}

async function route(request, response) {
  if (request.method === "POST" && request.url === "/token") return tokenRoute(request, response);
  const [, module] = request.url.match(/^\/wardrik\/(\w+\.js)$/) ?? [];
  const file = module ? `../typescript/dist/${module}` : { "/": "index.html", "/chat.js": "chat.js" }[request.url];
  if (!file) return response.writeHead(404).end();
  const content = await readFile(new URL(file, import.meta.url));
  response.writeHead(200, { "Content-Type": file.endsWith(".js") ? "text/javascript" : "text/html" }).end(content);
}

const server = createServer((request, response) =>
  route(request, response).catch((error) => {
    console.error(error.message);
    response.writeHead(500).end();
  }),
);
server.listen(process.env.PORT ?? 8747, "127.0.0.1", () => console.log(`Chat at http://127.0.0.1:${server.address().port}`));
