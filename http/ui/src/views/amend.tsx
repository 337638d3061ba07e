import { Failure } from "../api/http";
import type { Interrupt } from "../api/types";
import { Dialog } from "../parts/buttons";
import { Field, jsonOf } from "../parts/form";
import { exact } from "../text/json";

/** `approve` gets the arguments' JSON as it was typed. */
type Props = { interrupt: Interrupt; approve: (json: string) => Promise<unknown>; closed: () => void };

/** Approves a call with other arguments than the model gave. */
export function Amend({ interrupt, approve, closed }: Props) {
  async function run(form: FormData) {
    const json = jsonOf(form, "arguments");
    // A null would reach the node as no change, and approve the call as it stands.
    if (!json?.startsWith("{")) throw new Failure(400, "arguments: must be a JSON object");
    return approve(json);
  }
  return (
    <Dialog wide label="Approve with these" title={`Change the arguments of ${interrupt.name}`} run={run} closed={closed}>
      <Field
        name="arguments"
        label="Arguments, as JSON"
        initial={exact(interrupt.arguments ?? {})}
        hint="They replace all of the model's, and it is told so. The tool's schema and the policy's deny rules still apply."
        rows={6}
        code
        required
      />
    </Dialog>
  );
}
