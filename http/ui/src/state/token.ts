import { Store } from "./store";

// One host may serve several clusters, each under its own prefix.
const key = `wardrik.token:${new URL(".", location.href).pathname}`;

export const token = new Store(sessionStorage.getItem(key) ?? localStorage.getItem(key) ?? "");

/** Whether a token stopped working while it was in use. */
export const lapsed = new Store(false);

/** Keeps the token until the tab closes or, if remembered, until signing out. */
export function keepToken(secret: string, remember: boolean) {
  (remember ? localStorage : sessionStorage).setItem(key, secret);
  lapsed.set(false);
  token.set(secret);
}

export function dropToken() {
  sessionStorage.removeItem(key);
  localStorage.removeItem(key);
  token.set("");
}

export function tokenRefused(secret: string) {
  if (!secret || secret !== token.value) return;
  lapsed.set(true);
  dropToken();
}
