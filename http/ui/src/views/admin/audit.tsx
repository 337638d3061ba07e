import { withQuery } from "../../api/http";
import { Page } from "../../parts/page";
import { Log } from "../log";

export function Audit() {
  return (
    <Page title="Audit log" about="Who defined, moved, stopped, minted, revoked or changed what.">
      <Log path={(query) => withQuery("deployment/audit", query)} />
    </Page>
  );
}
