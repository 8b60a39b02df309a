// Building and updating the page. Text only ever becomes text nodes, never markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, String(value));
  }
  for (const child of children) {
    if (child) element.append(child);
  }
  return element;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function inputById(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/** @param {Node} node */
function identity(node) {
  return node instanceof Element ? node.getAttribute("data-id") : null;
}

/**
 * Makes `parent`'s children like `wanted` with few changes, so that focus, selection and a click in
 * progress survive an update. A child with a `data-id` only ever stands for that same thing.
 * @param {Element} parent
 * @param {Node[]} wanted
 */
export function update(parent, wanted) {
  const focused = document.activeElement;
  const old = [...parent.childNodes];
  const named = new Map(old.map((node) => [identity(node), node]));
  const kept = wanted.map((node, index) => {
    const id = identity(node);
    const match = id === null ? old[index] : named.get(id);
    const isAlike = match?.nodeName === node.nodeName && identity(match) === id;
    return isAlike ? copy(node, match) : node;
  });
  const staying = new Set(kept);
  for (const node of old) {
    if (!staying.has(node)) node.remove();
  }
  let place = parent.firstChild;
  for (const node of kept) {
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
  if (focused instanceof HTMLElement && focused !== document.activeElement) {
    focused.focus({ preventScroll: true });
  }
}

/**
 * @param {Node} from
 * @param {Node} to
 */
function copy(from, to) {
  if (to.isEqualNode(from)) return to;
  if (from instanceof Element && to instanceof Element) {
    for (const name of to.getAttributeNames()) {
      if (!from.hasAttribute(name)) to.removeAttribute(name);
    }
    for (const { name, value } of from.attributes) to.setAttribute(name, value);
    update(to, [...from.childNodes]);
  } else {
    to.nodeValue = from.nodeValue;
  }
  return to;
}

/**
 * Spells out the characters that would hide, or would reorder the text around them.
 * @param {string} text
 */
export function visible(text) {
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (character) => {
    if (character === "\n") return "\\n";
    return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  });
}

/**
 * A length in its two largest units, such as `1h 30m`.
 * @param {number} milliseconds
 */
export function duration(milliseconds) {
  const seconds = Math.ceil(milliseconds / 1000);
  const parts = [
    `${Math.floor(seconds / 86400)}d`,
    `${Math.floor(seconds / 3600) % 24}h`,
    `${Math.floor(seconds / 60) % 60}m`,
    `${seconds % 60}s`,
  ];
  const isUsed = (/** @type {string} */ part) => !part.startsWith("0");
  const first = parts.findIndex(isUsed);
  if (first < 0) return "0s";
  const largest = parts.slice(first, first + 2);
  return largest.filter(isUsed).join(" ");
}

/**
 * @param {number} number
 * @param {string} [noun]
 */
export function count(number, noun) {
  const digits = number.toLocaleString("en");
  return noun ? `${digits} ${noun}${number === 1 ? "" : "s"}` : digits;
}

/**
 * A limit of 0 counts as full.
 * @param {number} used
 * @param {number} limit
 */
export function percentOf(used, limit) {
  return used >= limit ? 100 : (100 * used) / limit;
}
