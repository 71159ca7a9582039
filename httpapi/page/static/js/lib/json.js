// JSON is handled as text. JSON.parse would round long integers, and move keys that look like numbers.

const tokens = /"[^"\\\n]*(?:\\.[^"\\\n]*)*"|[{}[\],:"]|[^ \t\r\n{}[\],:"]+/g;

/** @param {string} text valid JSON */
export const compact = (text) => text.match(tokens)?.join("") ?? "";

/** @param {string} text valid JSON */
export function pretty(text) {
  let out = "";
  let depth = 0;
  let opened = false;
  const newline = () => `\n${"  ".repeat(depth)}`;
  for (const [token] of text.matchAll(tokens)) {
    const closes = token === "}" || token === "]";
    if (closes) depth--;
    if (closes !== opened) out += newline();
    opened = token === "{" || token === "[";
    if (opened) depth++;
    out += token === "," ? `,${newline()}` : token === ":" ? ": " : token;
  }
  return out;
}

/**
 * Splits a compact array into its items, or an object into keys and values in turn.
 * @param {string} text
 */
export function items(text) {
  const parts = [];
  let depth = 0;
  let start = 1;
  for (const { 0: token, index } of text.matchAll(tokens)) {
    if (token === "{" || token === "[") depth++;
    else if (token === "}" || token === "]") depth--;
    if (depth === 0 || (depth === 1 && (token === "," || token === ":"))) {
      if (index > start) parts.push(text.slice(start, index));
      start = index + 1;
    }
  }
  return parts;
}

/** @param {string} object compact */
export function members(object) {
  const parts = items(object);
  /** @type {Map<string, string>} */
  const found = new Map();
  for (let i = 0; i < parts.length; i += 2) found.set(JSON.parse(parts[i]), parts[i + 1]);
  return found;
}

/** @type {(object: string, key: string) => string} */
export const member = (object, key) => members(object).get(key) ?? "null";

/** @param {Map<string, string>} entries */
const objectOf = (entries) => `{${[...entries].map(([key, value]) => `${JSON.stringify(key)}:${value}`).join(",")}}`;

/**
 * Returns a document as it is edited: indented, without `_id` and `_rev`.
 * @param {string} doc
 */
export function editable(doc) {
  const body = members(doc);
  body.delete("_id");
  body.delete("_rev");
  return pretty(objectOf(body));
}

/**
 * Combines two edits of one compact value. undefined is an absent value, and null says that they clash.
 * @type {(base: string | undefined, mine: string | undefined, theirs: string | undefined) => string | undefined | null}
 */
export function merge(base, mine, theirs) {
  if (mine === base) return theirs;
  if (theirs === base || theirs === mine) return mine;
  if (base?.[0] !== "{" || mine?.[0] !== "{" || theirs?.[0] !== "{") return null;
  const [before, ours, merged] = [base, mine, theirs].map(members);
  for (const key of new Set([...before.keys(), ...ours.keys()])) {
    const value = merge(before.get(key), ours.get(key), merged.get(key));
    if (value === null) return null;
    if (value === undefined) merged.delete(key);
    else merged.set(key, value);
  }
  return objectOf(merged);
}

/**
 * Finds what keeps a text from being a JSON object. Browsers do not agree on how to say where that is.
 * @param {string} text
 * @returns {{ line: number, message: string } | undefined}
 */
export function findMistake(text) {
  const all = text.matchAll(tokens);
  let token = "";
  let at = 0;
  const advance = () => ({ 0: token, index: at } = all.next().value ?? { 0: "", index: text.trimEnd().length });
  const take = (/** @type {string} */ wanted) => token === wanted && Boolean(advance());
  /** @type {(holds: boolean, what: string) => void} */
  const expect = (holds, what) => {
    if (!holds) throw new SyntaxError(`Expected ${what}, but ${token ? `found ${token.slice(0, 40)}` : "the text ends"}`);
  };
  /** @type {(close: string, item: () => void) => void} */
  const list = (close, item) => {
    if (take(close)) return;
    do item();
    while (take(","));
    expect(take(close), `a comma or ${close}`);
  };
  const pair = () => {
    expect(token[0] === '"' && isScalar(token) && take(token), "a name in double quotes");
    expect(take(":"), "a colon");
    value();
  };
  const value = () => {
    if (take("{")) list("}", pair);
    else if (take("[")) list("]", value);
    else expect(isScalar(token) && take(token), "a value");
  };
  try {
    advance();
    expect(take("{"), "a document, which starts with {");
    list("}", pair);
    expect(!token, "the end");
  } catch (error) {
    return { line: text.slice(0, at).split("\n").length, message: /** @type {Error} */ (error).message };
  }
}

/** @param {string} token */
function isScalar(token) {
  try {
    JSON.parse(token);
    return true;
  } catch {
    return false;
  }
}
