import type { Interrupt } from "../api/types";
import { Dialog } from "../parts/buttons";
import { Field, jsonOf, type Typed } from "../parts/form";
import type { Store } from "../state/store";
import { exact } from "../text/json";

/** `approve` gets the arguments' JSON as it was typed. */
type Props = { interrupt: Interrupt; draft: Store<Typed | null>; approve: (json: string) => Promise<unknown>; closed: () => void };

/** Approves a call with other arguments than the model gave. */
export function Amend({ interrupt, draft, approve, closed }: Props) {
  const run = async (form: FormData) => approve(jsonOf(form, "arguments") ?? "null");
  return (
    <Dialog wide label="Approve with these" title={`Change the arguments of ${interrupt.name}`} draft={draft} run={run} closed={closed}>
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
