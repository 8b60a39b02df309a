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
 * @param {Child[]} children
 */
export function update(parent, children) {
  const wanted = [...html("div", {}, ...children).childNodes];
  const focused = document.activeElement;
  const old = [...parent.childNodes];
  const named = new Map(old.map((node) => [identity(node), node]));
  const kept = wanted.map((node, index) => {
    const id = identity(node);
    const match = id === null ? old[index] : named.get(id);
    // Two children may have one id, and must not become one node.
    named.delete(id);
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
