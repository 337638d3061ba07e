import { Editor } from "../../parts/editor";
import { Field, jsonOf } from "../../parts/form";
import { Page } from "../../parts/page";
import { jsonDocument } from "../../state/document";

const settings = jsonDocument("deployment/settings", "deployment/settings", "settings");

export function Settings() {
  return (
    <Page title="Settings" about="One document for the whole cluster. It holds secrets only by name, as ${NAME}.">
      <div class="stack narrow">
        <Editor document={settings} textOf={(form) => jsonOf(form, "settings") ?? "{}"} review>
          {(text) => (
            <Field
              name="settings"
              label="JSON"
              initial={text}
              rows={14}
              code
              hint="Its keys include defaults, endpoints, prices, policies, imposed, servers, notify, channels, oauth, object_store, quotas, retention_days and history_days."
            />
          )}
        </Editor>
      </div>
    </Page>
  );
}
