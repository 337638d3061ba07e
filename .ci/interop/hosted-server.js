// A hosted MCP server on the official SDK, behind oidc-provider, which knows no client until one registers.
// It takes only tokens that were issued for it, each for one call of a tool, so that the next needs a refresh.
// It accepts on the loopback socket that the test hands it as descriptor 3.
import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import Provider, { errors } from "oidc-provider";

const [origin] = process.argv.slice(2);
const resource = `${origin}/mcp`;
let registrations = 0;

const provider = new Provider(origin, {
  scopes: ["openid", "offline_access", "issues"],
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    resourceIndicators: {
      enabled: true,
      useGrantedResource: () => false,
      getResourceServerInfo: (_, asked) => {
        if (asked !== resource) throw new errors.InvalidTarget();
        return { scope: "issues", audience: resource, accessTokenFormat: "opaque" };
      },
    },
  },
  rotateRefreshToken: true,
});
provider.on("registration_create.success", () => registrations++);

// The person at the browser is whoever the query names, and agrees to everything.
async function consent(request, response, accountId) {
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  grant.addResourceScope(resource, "issues");
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

async function serveMCP(request, response) {
  const token = await provider.AccessToken.find(request.headers.authorization?.slice("Bearer ".length) ?? "none");
  if (token?.aud !== resource) {
    response.writeHead(401, { "WWW-Authenticate": `Bearer resource_metadata="${origin}/about", scope="issues"` }).end();
    return;
  }
  const issues = () => {
    const server = new McpServer({ name: "issues", version: "1" }, { capabilities: { tools: { listChanged: false } } });
    server.registerTool("whoami", { annotations: { readOnlyHint: true } }, async () => {
      await token.destroy();
      return { content: [{ type: "text", text: `you are ${token.accountId}, after ${registrations} registration` }] };
    });
    return server;
  };
  await toNodeHandler(createMcpHandler(issues, { legacy: "reject" }))(request, response);
}

const serveProvider = provider.callback();
createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url, origin);
  if (pathname === "/mcp") return serveMCP(request, response);
  if (pathname === "/about") return response.end(JSON.stringify({ resource, authorization_servers: [origin] }));
  if (pathname.startsWith("/interaction/")) return consent(request, response, searchParams.get("login"));
  return serveProvider(request, response);
}).listen({ fd: 3 });
