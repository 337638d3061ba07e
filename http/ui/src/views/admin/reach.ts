export const ownerOf = (agent: string) => (agent.includes("/") ? agent.slice(0, agent.lastIndexOf("/")) : "deployment");

/** The resource that stands for an agent in a token's patterns. */
export const resourceOf = (agent: string) => `${ownerOf(agent)}/agent/${agent.split("/").at(-1)}`;

/** What was probably meant by a pattern that can match no resource, such as an org's name or an agent's ID. */
export function meantBy(pattern: string) {
  if (pattern === "deployment") return undefined;
  const [org = "", ...rest] = pattern.split("/");
  const owner = rest[0]?.startsWith("@") ? `${org}/${rest.shift()}` : org;
  if (owner.includes("*") || rest[0]?.startsWith("*")) return undefined;
  const [name] = rest;
  if (!name) return `${owner}/*`;
  const kinds = ["agent", "template", "secret"];
  if (kinds.includes(name)) return rest[1] ? undefined : `${owner}/${name}/*`;
  return name.includes("*") && kinds.some((kind) => kind.startsWith(name.split("*")[0]!)) ? undefined : `${owner}/agent/${name}`;
}
