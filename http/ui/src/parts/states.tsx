import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { Failure } from "../api/http";
import { noteChange } from "../state/connection";
import type { Resource } from "../state/resource";

/** Shows a resource once it is there, and until then that it is loading or has failed. */
export function Loaded<T>({ from, children }: { from: Resource<T>; children: (data: T) => ComponentChildren }) {
  if (from.data !== undefined) return <>{children(from.data)}</>;
  if (!from.failure) {
    return (
      <p class="loading" role="status">
        Loading…
      </p>
    );
  }
  return (
    <Empty title={from.failure.status === 404 ? "Not found" : "This could not be loaded"}>
      <p role="alert">{from.failure.message}</p>
      <button onClick={noteChange}>Try again</button>
    </Empty>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Refusal({ failure }: { failure?: Failure }) {
  const notice = useRef<HTMLParagraphElement>(null);
  useEffect(() => void notice.current?.scrollIntoView({ block: "nearest" }), [failure]);
  if (!failure) return null;
  return (
    <p ref={notice} class="notice bad" role="alert">
      {failure.message}
    </p>
  );
}
