// The part of the address after #, which holds the page, what it shows, and its filters.

export function address(page, id, query = {}) {
  const filters = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return `#/${page}${id ? `/${encodeURIComponent(id)}` : ""}${filters && `?${filters}`}`;
}

export function current() {
  const [, page, id, query] = location.hash.match(/^(?:#\/?)?([^/?]*)\/?([^?]*)\??(.*)/s);
  const decoded = new URLSearchParams(`id=${id.replace(/[+&]/g, encodeURIComponent)}`).get("id");
  return { page, id: decoded, query: Object.fromEntries(new URLSearchParams(query)) };
}

export const go = (...parts) => (location.hash = address(...parts));

/** Put the page's state into the address, without drawing the page anew. */
export function rewrite(...parts) {
  history.replaceState(history.state, "", address(...parts));
  dispatchEvent(new Event("addresschange"));
}
