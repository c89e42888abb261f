/** Values as literals, so that user text in a pasted snippet is never parsed as code. */

// JSON.stringify leaves DEL, C1 controls, line separators and bidirectional controls, which terminals and editors act on.
const CONTROL_CHARACTERS = /[\u007f-\u009f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

/** @param {unknown} value */
export const quoteJson = (value) =>
  JSON.stringify(value).replace(
    CONTROL_CHARACTERS,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

/** One word of a POSIX shell. @param {string} text */
export const quoteShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** @param {unknown} value Any JSON value. @returns {string} */
export function quotePython(value) {
  if (value === null) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (Array.isArray(value)) return `[${value.map(quotePython).join(", ")}]`;
  if (typeof value !== "object") return quoteJson(value); // JSON's numbers and string escapes are also Python's
  const items = Object.entries(value).map(([key, item]) => `${quoteJson(key)}: ${quotePython(item)}`);
  return `{${items.join(", ")}}`;
}
