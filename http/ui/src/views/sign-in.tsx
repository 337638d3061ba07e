import { Failure, request } from "../api/http";
import { Check, Field, Form, textOf } from "../parts/form";
import { useAction } from "../state/action";
import { useStore } from "../state/store";
import { keepToken, lapsed } from "../state/token";

async function signIn(form: FormData) {
  const secret = textOf(form, "token").trim();
  if (!/^[!-~]+$/.test(secret)) throw new Failure(400, "This is not a token: one begins with wrk_ and has no spaces.");
  await request("caller", { headers: { Authorization: `Bearer ${secret}` } });
  keepToken(secret, form.has("remember"));
}

export function SignIn() {
  const action = useAction();
  return (
    <Form action={action} submit={signIn} class="card padded stack sign-in">
      <h1 class="brand">
        <img src="icon.svg" alt="" />
        Sign in to Wardrik
      </h1>
      {useStore(lapsed) && <p class="notice warn">Your token has expired, or was revoked.</p>}
      <Field name="token" label="Token" placeholder="wrk_…" secret required problems={action.failure && [action.failure.message]} />
      <Check name="remember">Stay signed in on this device</Check>
      <button class="primary">Sign in</button>
      <p class="hint">
        A lone node says where its token is as it starts. On a cluster, <code>wardrikd token bootstrap</code> prints one.
      </p>
    </Form>
  );
}
