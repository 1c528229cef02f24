// What the tab remembers across reloads: the key, and the unsent work of whoever is signed in.

const KEY = "covey-key";
const OWNER = "covey-owner";
const SAVED = "covey-saved:";

export const key = { get: () => sessionStorage.getItem(KEY), set: (value) => sessionStorage.setItem(KEY, value) };

export const recall = (name) => JSON.parse(sessionStorage.getItem(SAVED + name));

/** Keep a value under a name. Without a value, forget it. */
export function remember(name, value) {
  if (value == null) sessionStorage.removeItem(SAVED + name);
  else sessionStorage.setItem(SAVED + name, JSON.stringify(value));
}

/** Note who is signed in. If that was someone else before, all of theirs is dropped, and this returns false. */
export function continuesAs(owner) {
  const before = sessionStorage.getItem(OWNER);
  if (before !== null && before !== owner) startAfresh(key.get());
  sessionStorage.setItem(OWNER, owner);
  return before === null || before === owner;
}

/** Mark this entry of the tab's history as the owner's. If it was another's, its address is dropped: false. */
export function claimAddress(owner) {
  const isOwn = (history.state?.owner ?? owner) === owner;
  history.replaceState({ owner }, "", isOwn ? null : "#/ask");
  return isOwn;
}

/** Forget everything, and load the first page with this key, or with none. */
export function startAfresh(newKey) {
  sessionStorage.clear();
  if (newKey) key.set(newKey);
  history.replaceState(null, "", "#/ask");
  location.reload();
}

export const randomId = () => [...crypto.getRandomValues(new Uint32Array(3))].map((each) => each.toString(36)).join("");
