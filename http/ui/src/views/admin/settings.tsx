import { useRef } from "preact/hooks";
import { parse, request } from "../../api/http";
import { Field, Form, jsonOf, Save } from "../../parts/form";
import { Page } from "../../parts/page";
import { Loaded } from "../../parts/states";
import { useAction } from "../../state/action";
import { once, useLoad } from "../../state/resource";

const path = "deployment/settings";

type Version = { text: string; tag: string };

async function versionOf(response: Response): Promise<Version> {
  return { text: JSON.stringify(parse(await response.text()), null, 2), tag: response.headers.get("ETag") ?? "" };
}

export function Settings() {
  const stored = useLoad(path, (signal) => request(path, { signal }).then(versionOf), once);
  return (
    <Page title="Settings" about="One document for the whole cluster. It holds secrets only by name, as ${NAME}.">
      <Loaded from={stored}>{(version) => <Editor version={version} />}</Loaded>
    </Page>
  );
}

function Editor({ version }: { version: Version }) {
  const action = useAction();
  const opened = useRef(version).current;
  const tag = useRef(version.tag);
  async function save(form: FormData) {
    const response = await request(path, { method: "PUT", headers: { "If-Match": tag.current }, body: JSON.stringify(jsonOf(form, "settings") ?? {}) });
    tag.current = (await versionOf(response)).tag;
  }
  return (
    <Form action={action} submit={save} class="card padded stack narrow">
      <Field
        name="settings"
        label="JSON"
        initial={opened.text}
        rows={14}
        code
        problems={action.failure?.message.split(/; (?=\S+: )/)}
        hint="Its keys are defaults, endpoints, prices, policies, imposed, servers, notify, oauth and retention_days."
      />
      <Save action={action} />
    </Form>
  );
}
