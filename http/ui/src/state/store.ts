import { useLayoutEffect, useState } from "preact/hooks";

/** A value that components can watch. */
export class Store<T> {
  private listeners = new Set<() => void>();

  constructor(public value: T) {}

  set(value: T) {
    if (value === this.value) return;
    this.value = value;
    for (const listener of Array.from(this.listeners)) listener();
  }

  watch(listener: () => void) {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }
}

export function useStore<T>(store: Store<T>) {
  const [, setSeen] = useState(store.value);
  useLayoutEffect(() => {
    setSeen(() => store.value);
    return store.watch(() => setSeen(() => store.value));
  }, [store]);
  return store.value;
}
