import { useEffect, useRef } from "preact/hooks";
import { refine, useRoute } from "../state/route";

/** A box whose text is `search` in the address. The key / leads to it. */
export function Search({ label }: { label: string }) {
  const { search = "" } = useRoute().query;
  const box = useRef<HTMLInputElement>(null);
  const pause = useRef<ReturnType<typeof setTimeout> | undefined>(undefined);
  useEffect(() => {
    if (document.activeElement !== box.current) box.current!.value = search;
  }, [search]);
  useEffect(() => {
    function focusOnSlash(event: KeyboardEvent) {
      if (event.key !== "/" || (event.target as Element).matches("input, textarea")) return;
      event.preventDefault();
      box.current?.focus();
    }
    addEventListener("keydown", focusOnSlash);
    return () => {
      removeEventListener("keydown", focusOnSlash);
      clearTimeout(pause.current);
    };
  }, []);
  function typed() {
    clearTimeout(pause.current);
    pause.current = setTimeout(() => refine({ search: box.current?.value.trim(), page: null }), 200);
  }
  return <input ref={box} class="search" type="search" aria-label={label} aria-keyshortcuts="/" placeholder={label} onInput={typed} />;
}
