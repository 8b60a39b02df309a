// Names, lengths and numbers, as people read them.

export const RULE_NAMES = {
  lock: "lock",
  semaphore: "semaphore",
  rate_limit: "rate limit",
  period: "period",
  ordered_lock: "ordered lock",
  once: "once",
  latest: "latest",
};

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
 * An instant in the reader's own time zone, which it names.
 * @param {string} instant
 */
export function clockTime(instant) {
  return new Date(instant).toLocaleString("en-GB", {
    day: "numeric",
    month: "short",
    hour: "2-digit",
    minute: "2-digit",
    second: "2-digit",
    timeZoneName: "short",
  });
}
