import { useRef, useState } from "preact/hooks";
import { Failure, send } from "../../api/http";
import type { Role, Token } from "../../api/types";
import { Confirm, Copy } from "../../parts/buttons";
import { Check, Field, textOf } from "../../parts/form";
import { Tags, Time } from "../../parts/marks";
import { Page } from "../../parts/page";
import { Empty, Loaded } from "../../parts/states";
import { type Column, Pager, Table } from "../../parts/table";
import { useAccess } from "../../state/access";
import { useGet } from "../../state/resource";
import { useRoute } from "../../state/route";
import { listed } from "../../text/format";
import { meantBy } from "./reach";

type Issued = { token: Token; secret: string };

const perPage = 100;
const roles: Record<Role, string> = {
  reader: "sees agents, runs and approvals",
  messenger: "sends, cancels and clears",
  approver: "decides approvals",
  definer: "creates and changes agents",
  worker: "offers tools",
  chatter: "talks in its own conversations, as a person",
  owner: "does everything",
};

export function Tokens() {
  const [issued, setIssued] = useState<Issued | null>(null);
  const own = useAccess().caller.token?.id;
  const first = Number(useRoute().query.page) || 0;
  const columns: Column<Token>[] = [
    ["Name", (token) => <><bdi class="name">{token.name}</bdi> {token.id === own && <span class="tag accent">yours</span>}</>],
    ["Acts as", (token) => token.principal.id],
    ["Roles", (token) => <Tags of={token.roles} />],
    ["Resources", (token) => <Reach patterns={token.resources} />],
    ["Expires", (token) => (token.expires ? <Time at={token.expires} relative /> : "never")],
    ["Actions", (token) => <Revoke token={token} own={token.id === own} />, "actions"],
  ];
  return (
    <Page title="Tokens" about="Who may do what. Only a hash of each is stored." actions={<NewToken made={setIssued} />}>
      {issued && (
        <div class="card panel" role="status">
          <div class="row apart">
            <h2 class="grow">Copy the token for {issued.token.name} now: it is never shown again</h2>
            <Copy text={issued.secret} />
            <button class="small" onClick={() => setIssued(null)}>Done</button>
          </div>
          <input class="mono" aria-label="The new token" readOnly value={issued.secret} onFocus={(event) => event.currentTarget.select()} />
        </div>
      )}
      <Loaded from={useGet<{ tokens: Token[] }>("tokens", 10_000)}>
        {({ tokens }) => (
          <>
            {tokens.length ? <Table rows={tokens.slice(first, first + perPage)} id={(token) => token.id} columns={columns} /> : <Empty title="No tokens" />}
            <Pager next={first + perPage < tokens.length ? String(first + perPage) : null} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Reach({ patterns }: { patterns: string[] }) {
  return (
    <>
      <span class="mono">{patterns.join(", ")}</span>
      {patterns.filter(meantBy).map((pattern) => <p class="hint warn">{pattern} reaches nothing. A token for it takes {meantBy(pattern)}.</p>)}
    </>
  );
}

function Revoke({ token, own }: { token: Token; own: boolean }) {
  return (
    <Confirm small danger label="Revoke" title={`Revoke ${token.name}?`} run={() => send("DELETE", `tokens/${encodeURIComponent(token.id)}`)}>
      <p>It stops working on every node at once, and its streams and workers are cut off. {own && "You are signed in with it."}</p>
    </Confirm>
  );
}

function NewToken({ made }: { made: (issued: Issued) => void }) {
  const access = useAccess();
  async function create(form: FormData) {
    const days = textOf(form, "days").trim();
    if (days && !(Number(days) > 0)) throw new Failure(400, "Days must be a number above 0.");
    const resources = listed(textOf(form, "resources"));
    // The warning under the field comes too late for someone who types a pattern and presses Enter.
    const wrong = resources.find(meantBy);
    if (wrong) throw new Failure(400, `No token was made, since ${wrong} would reach nothing. Did you mean ${meantBy(wrong)}?`);
    made(
      await send<Issued>("POST", "tokens", {
        name: textOf(form, "name"),
        roles: form.getAll("roles"),
        resources,
        principal: textOf(form, "principal").trim() || undefined,
        expires_in: days ? Math.ceil(Number(days) * 86_400) : undefined,
      }),
    );
  }
  return (
    <Confirm label="Create a token" title="Create a token" run={create}>
      <div class="pair">
        <Field name="name" label="Name" required />
        <Field name="days" label="Days that it lasts" placeholder="90" />
      </div>
      <fieldset class="stack tight">
        <legend>Roles</legend>
        {Object.entries(roles).map(([role, meaning]) => (
          <Check name="roles" value={role} on={role === "reader"}>
            {role} <span class="muted">{meaning}</span>
          </Check>
        ))}
      </fieldset>
      <Resources />
      {(access.reaches("*") || access.ownsOrg) && <Field name="principal" label="Acts as" placeholder={access.caller.principal.id} hint="The name on its messages and decisions." code />}
    </Confirm>
  );
}

function Resources() {
  const [patterns, setPatterns] = useState<string[]>([]);
  const box = useRef<HTMLDivElement>(null);
  const input = () => box.current!.querySelector("input")!;
  function correct(wrong: string) {
    const corrected = patterns.map((pattern) => (pattern === wrong ? meantBy(wrong)! : pattern));
    input().value = corrected.join(", ");
    input().focus();
    setPatterns(corrected);
  }
  return (
    <div ref={box} class="stack tight" onInput={() => setPatterns(listed(input().value))}>
      <Field name="resources" label="Resources" placeholder="acme/*" hint="Patterns, with commas between." code required />
      {patterns.filter(meantBy).map((pattern) => (
        <p class="notice warn row apart">
          {pattern} would reach nothing.
          <button type="button" class="small" onClick={() => correct(pattern)}>Use {meantBy(pattern)}</button>
        </p>
      ))}
    </div>
  );
}
