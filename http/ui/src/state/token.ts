import { discardDrafts } from "./draft";
import { Store } from "./store";

// One host may serve several clusters, each under its own prefix.
const key = `wardrik.token:${new URL(".", location.href).pathname}`;
/** Holds the time of the device's last sign-out. Each tab notes the last that it has obeyed. */
const signedOut = `${key}:signed-out`;

export const token = new Store(sessionStorage.getItem(key) ?? localStorage.getItem(key) ?? "");

/** Whether a token stopped working while it was in use. */
export const lapsed = new Store(false);

/** Keeps the token until the tab closes or, if remembered, until signing out. */
export function keepToken(secret: string, remember: boolean) {
  sessionStorage.removeItem(key);
  (remember ? localStorage : sessionStorage).setItem(key, secret);
  lapsed.set(false);
  token.set(secret);
}

/** Signs out every tab of this device. */
export function signOut() {
  localStorage.removeItem(key);
  localStorage.setItem(signedOut, String(Date.now()));
  obeySignOut();
}

function obeySignOut() {
  const last = localStorage.getItem(signedOut);
  if (last === null || last === sessionStorage.getItem(signedOut)) return;
  sessionStorage.setItem(signedOut, last);
  sessionStorage.removeItem(key);
  discardDrafts();
  // A token that is remembered now is from a later sign-in.
  token.set(localStorage.getItem(key) ?? "");
}

// A tab that was asleep or elsewhere at the time finds out as it returns.
for (const event of ["storage", "pageshow", "focus"]) addEventListener(event, obeySignOut);
obeySignOut();

/** Forgets a token that no longer works, and no other. */
export function tokenRefused(secret: string) {
  if (!secret || secret !== token.value) return;
  for (const storage of [sessionStorage, localStorage]) if (storage.getItem(key) === secret) storage.removeItem(key);
  lapsed.set(true);
  token.set("");
}
