import { send, withQuery } from "../../api/http";
import { Confirm } from "../../parts/buttons";
import { Field, Form, textOf } from "../../parts/form";
import { Page } from "../../parts/page";
import { Empty, Loaded } from "../../parts/states";
import { type Column, Table } from "../../parts/table";
import { useAccess } from "../../state/access";
import { useAction } from "../../state/action";
import { useGet } from "../../state/resource";
import { refine, useRoute } from "../../state/route";

type Secret = { name: string };

export function Secrets() {
  const { org } = useAccess();
  const owner = useRoute().query.owner ?? org ?? "deployment";
  const path = (name: string) => withQuery(`secrets/${encodeURIComponent(name)}`, { owner });
  const columns: Column<Secret>[] = [
    ["Name", ({ name }) => <span class="name mono">{name}</span>],
    [
      "Actions",
      ({ name }) => (
        <Confirm small danger label="Delete" title={`Delete ${name}?`} run={() => send("DELETE", path(name))}>
          <p>Whatever refers to it fails from now on.</p>
        </Confirm>
      ),
      "actions",
    ],
  ];
  const set = (
    <Confirm label="Set a secret" title={`Set a secret of ${owner}`} run={(form) => send("PUT", path(textOf(form, "name").trim()), { value: textOf(form, "value") })}>
      <Field name="name" label="Name" placeholder="ANTHROPIC_API_KEY" hint="It replaces any secret of that name." code required />
      <Field name="value" label="Value" secret required />
    </Confirm>
  );
  return (
    <Page title="Secrets" about="Keys that agents and Settings refer to by name. A value can be replaced, but never read." actions={set}>
      <Form key={owner} action={useAction()} submit={async (form) => refine({ owner: textOf(form, "owner").trim() })} class="row">
        <label for="owner">Owner</label>
        <input id="owner" name="owner" class="mono" defaultValue={owner} autocapitalize="off" />
        <button>Show</button>
      </Form>
      <Loaded from={useGet<{ secrets: Secret[] }>(withQuery("secrets", { owner }), 10_000)}>
        {({ secrets }) =>
          secrets.length ? (
            <Table rows={secrets} id={(secret) => secret.name} columns={columns} />
          ) : (
            <Empty title={`${owner} has no secrets`}>
              <p>An owner is deployment, an org such as acme, or a person such as acme/@maria.</p>
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}
