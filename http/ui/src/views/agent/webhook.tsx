import { apiRoot, withQuery } from "../../api/http";
import type { Webhook } from "../../api/types";
import { Copy } from "../../parts/buttons";
import { useAccess } from "../../state/access";
import { useGet } from "../../state/resource";
import { link } from "../../state/route";
import { shellQuoted } from "../../text/format";
import { ownerOf } from "../admin/reach";

const hmac = (text: string) => `$(printf %s "${text}" | openssl dgst -sha256 -hmac "$SECRET" | sed 's/.* //')`;
const hexKey = "$(printf %s ${SECRET#whsec_} | base64 -d | od -An -v -tx1 | tr -d ' \\n')";

/** The headers with which each scheme proves a delivery, as a shell would make them. The first holds the proof. */
export const schemes: Record<string, string[]> = {
  shared: ["Authorization: Bearer $SECRET"],
  standard: [
    `webhook-signature: v1,$(printf %s "$NOW.$NOW.$BODY" | openssl dgst -sha256 -mac HMAC -macopt hexkey:${hexKey} -binary | base64)`,
    "webhook-id: $NOW",
    "webhook-timestamp: $NOW",
  ],
  github: [`X-Hub-Signature-256: sha256=${hmac("$BODY")}`, "X-GitHub-Event: issues"],
  stripe: [`Stripe-Signature: t=$NOW,v1=${hmac("$NOW.$BODY")}`],
  slack: [`X-Slack-Signature: v0=${hmac("v0:$NOW:$BODY")}`, "X-Slack-Request-Timestamp: $NOW"],
};

export const SecretsLink = ({ agent }: { agent: string }) => <a href={link("secrets", { owner: ownerOf(agent) })}>Set it in Secrets</a>;

/** The rows of a trigger's card that say how to deliver to it. */
export function Delivery({ agent, name, webhook: { secret, verify = "shared", events } }: { agent: string; name: string; webhook: Webhook }) {
  const url = `${apiRoot}hooks/${[...agent.split("/"), name].map(encodeURIComponent).join("/")}`;
  const headers = schemes[verify] ?? [];
  const curl = [`BODY='{}' NOW=$(date +%s); curl ${shellQuoted(url)} -d "$BODY"`, ...headers.map((header) => `-H "${header}"`)].join(" \\\n  ");
  const [owner, secretName] = [ownerOf(agent), secret.slice("${".length, -"}".length)];
  const access = useAccess();
  const knows = access.has("owner") && access.reaches(`${owner}/secret/${secretName}`);
  const secrets = useGet<{ secrets: { name: string }[] }>(knows ? withQuery("secrets", { owner }) : null, 10_000).data?.secrets;
  return (
    <>
      <dt>Webhook</dt>
      <dd>
        <code>POST {url}</code>
      </dd>
      <dt>Verified as</dt>
      <dd>
        {verify}, by the header <code>{headers[0]?.split(":")[0]}</code> and the secret <code>{secretName}</code>
        {secrets?.every((known) => known.name !== secretName) && (
          <p class="notice bad">{owner} has no such secret, so every delivery is refused. <SecretsLink agent={agent} /></p>
        )}
      </dd>
      <dt>Events</dt>
      <dd>{events?.join(", ") || "All"}</dd>
      <dt>Try it</dt>
      <dd class="stack tight">
        <pre class="code plain">{curl}</pre>
        <p class="row hint">
          <Copy text={curl} /> Set SECRET to the secret's value, and BODY to an event that it takes.
        </p>
      </dd>
    </>
  );
}
