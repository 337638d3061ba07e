import { useErrorBoundary, useMemo } from "preact/hooks";
import { get } from "./api/http";
import type { Caller } from "./api/types";
import { Empty, Loaded } from "./parts/states";
import { Shell } from "./shell";
import { Access, AccessContext } from "./state/access";
import { useLoad } from "./state/resource";
import { useStore } from "./state/store";
import { token } from "./state/token";
import { SignIn } from "./views/sign-in";

export function App() {
  const [crash] = useErrorBoundary((cause) => console.error(cause));
  // It asks even with no token, since a program that embeds the node may know the caller by a cookie.
  const caller = useLoad(useStore(token), (signal) => get<Caller>("caller", signal), 60_000);
  const access = useMemo(() => caller.data && new Access(caller.data), [JSON.stringify(caller.data)]);
  if (crash) {
    return (
      <main class="alone">
        <Empty title="The dashboard failed">
          <p role="alert">{String(crash)}</p>
          <button onClick={() => location.reload()}>Reload</button>
        </Empty>
      </main>
    );
  }
  if (access) {
    return (
      <AccessContext.Provider value={access}>
        <Shell />
      </AccessContext.Provider>
    );
  }
  return <main class="alone">{caller.failure?.status === 401 ? <SignIn /> : <Loaded from={caller}>{() => null}</Loaded>}</main>;
}
