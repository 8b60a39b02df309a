// Each view's address. It is in the fragment, so it works under any path of a proxy.

/** @typedef {"now" | "keys" | "key" | "guards" | "guard" | "controls"} View */
/** @typedef {{view: View, query: Record<string, string>}} Address */

const VIEWS = ["now", "keys", "key", "guards", "guard", "controls"];

/** @returns {Address} */
export function currentAddress() {
  const fragment = location.hash.slice(1);
  const [name = ""] = fragment.split("?");
  const isKnown = VIEWS.includes(name);
  // Release 0.1's addresses are a query alone, with a `prefix`.
  const given = new URLSearchParams(isKnown ? fragment.slice(name.length) : fragment);
  const page = given.get("page") ?? "";
  const query = withoutEmpty({
    name: given.get("name") ?? "",
    search: given.get("search") ?? given.get("prefix") ?? "",
    blocking: given.has("blocking") ? "true" : "",
    all: given.has("all") ? "true" : "",
    page: /^[1-9]\d{0,6}$/.test(page) ? page : "",
  });
  const fallback = query.search || query.blocking ? "keys" : "now";
  return { view: /** @type {View} */ (isKnown ? name : fallback), query };
}

/** @param {Record<string, string>} query */
function withoutEmpty(query) {
  return Object.fromEntries(Object.entries(query).filter(([, value]) => value !== ""));
}

/**
 * @param {View} view
 * @param {Record<string, string>} query
 */
export function linkTo(view, query = {}) {
  const text = String(new URLSearchParams(withoutEmpty(query)));
  return text ? `#${view}?${text}` : `#${view}`;
}

/**
 * The address of this same view, with some of its query changed.
 * @param {Record<string, string>} changes
 */
export function linkWith(changes) {
  const { view, query } = currentAddress();
  return linkTo(view, { ...query, ...changes });
}
