import { useRef, useState } from "preact/hooks";
import { Failure, send, withQuery } from "../../api/http";
import { Confirm } from "../../parts/buttons";
import { Field, textOf } from "../../parts/form";
import { Page } from "../../parts/page";
import { Empty, Loaded } from "../../parts/states";
import { type Column, Table } from "../../parts/table";
import { useAccess } from "../../state/access";
import { useGet } from "../../state/resource";
import { refine, useRoute } from "../../state/route";
import { asTyped } from "../../text/lines";

type Secret = { name: string };

export function Secrets() {
  const { org } = useAccess();
  const [typed, setTyped] = useState(useRoute().query.owner ?? org ?? "deployment");
  const owner = typed.trim();
  const pasted = useRef("");
  const path = (name: string) => withQuery(`secrets/${encodeURIComponent(name)}`, { owner });
  const columns: Column<Secret>[] = [
    ["Name", ({ name }) => <span class="name mono">{name}</span>],
    [
      "Actions",
      ({ name }) => (
        <Confirm small danger label="Delete" title={`Delete ${name} of ${owner}?`} run={() => send("DELETE", path(name))}>
          <p>Whatever refers to it fails from now on.</p>
        </Confirm>
      ),
      "actions",
    ],
  ];
  async function store(form: FormData) {
    if (!owner) throw new Failure(400, "Give an owner first.");
    const value = textOf(form, "value");
    // A text area rewrites line ends, and a key must keep its own.
    await send("PUT", path(textOf(form, "name").trim()), { value: asTyped(pasted.current) === value ? pasted.current : value });
    pasted.current = "";
  }
  function choose(text: string) {
    setTyped(text);
    refine({ owner: text.trim() });
  }
  const set = (
    <Confirm label="Set a secret" title={`Set a secret of ${owner}`} run={store}>
      <Field name="name" label="Name" placeholder="ANTHROPIC_API_KEY" hint="It replaces any secret of that name." code required />
      <div onPaste={(event) => (pasted.current = event.clipboardData?.getData("text/plain") ?? "")}>
        <Field name="value" label="Value" rows={1} hint="It is kept exactly, with any spaces and line breaks." secret required />
      </div>
    </Confirm>
  );
  const secrets = useGet<{ secrets: Secret[] }>(owner ? withQuery("secrets", { owner }) : null, 10_000);
  return (
    <Page title="Secrets" about="Keys that agents and Settings refer to by name. A value can be replaced, but never read." actions={set}>
      <div class="row">
        <label for="owner">Owner</label>
        <input id="owner" class="mono" value={typed} onInput={(event) => choose(event.currentTarget.value)} autocapitalize="off" />
      </div>
      <Loaded from={owner ? secrets : { data: { secrets: [] } }}>
        {({ secrets }) =>
          secrets.length ? (
            <Table rows={secrets} id={(secret) => secret.name} columns={columns} />
          ) : (
            <Empty title={owner ? `${owner} has no secrets` : "Give an owner"}>
              <p>An owner is deployment, an org such as acme, or a person such as acme/@maria.</p>
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}
