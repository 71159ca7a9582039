// Run in the page. It gives "ok", or throws the first case that fails.
(async () => {
  const [json, { diff }, { IdTree, matcher }] = await Promise.all(
    ["lib/json.js", "lib/diff.js", "documents/idtree.js"].map((file) => import(new URL(`js/${file}`, location.href))),
  );
  let seed = 1;
  const below = (n) => (seed = (seed * 16807) % 2147483647) % n;
  const pick = (items) => items[below(items.length)];
  const some = (make, most = 5) => Array.from({ length: below(most) }, make);
  const same = (got, want, what) => {
    if (JSON.stringify(got) !== JSON.stringify(want)) throw new Error(JSON.stringify({ what, got, want }));
  };
  const text = () => some(() => pick([...'a"\\,:{}[] \n\u00a0\u2028'])).join("");
  const object = (depth) => Object.fromEntries(some(() => [text(), value(depth + 1)]));
  const value = (depth) =>
    pick([text, () => below(99) - 9.5, () => null, ...(depth < 3 ? [() => object(depth), () => some(() => value(depth + 1))] : [])])();
  const isObject = (source) => {
    try {
      return JSON.parse(source)?.constructor === Object;
    } catch {
      return false;
    }
  };

  for (let i = 0; i < 500; i++) {
    const doc = object(0);
    const [compact, pretty] = [JSON.stringify(doc), JSON.stringify(doc, null, 2)];
    same([json.pretty(compact), json.compact(pretty)], [pretty, compact], "layout");
    same(
      [...json.members(compact)],
      Object.entries(doc).map(([key, item]) => [key, JSON.stringify(item)]),
      "members",
    );
    const at = below(pretty.length);
    const typo = pretty.slice(0, at) + pick(["", ...',:"\\{}[]0\n\u00a0']) + pretty.slice(at + below(2));
    same(!json.findMistake(typo), isObject(typo), typo);

    const [before, after] = [0, 1].map(() => [...some(() => pick([..."abc"]), 4), pick([..."ab"])]);
    const lines = [...diff(before.join("\n"), after.join("\n")).children];
    const without = (tag) => lines.filter((line) => line.localName !== tag).map((line) => line.textContent);
    same([without("ins"), without("del")], [before, after], "diff");
  }

  same(
    json.merge('{"a":{"x":1,"y":1},"b":1}', '{"a":{"x":2,"y":1}}', '{"a":{"x":1,"y":3},"b":1,"c":1}'),
    '{"a":{"x":2,"y":3},"c":1}',
    "merge",
  );
  same([json.merge('{"a":1}', '{"a":2}', '{"a":3}'), json.merge('{"a":1}', "{}", '{"a":3}')], [null, null], "clash");

  const [tree, ids] = [new IdTree(), new Set()];
  for (let i = 0; i < 2000; i++) {
    const id = pick(["a", "/".repeat(30)]) + some(() => pick(["/", "a", "A"]), 4).join("");
    if (ids.delete(id)) tree.remove(id);
    else (ids.add(id), tree.add(id));
    if (i % 7) continue;
    const listed = tree
      .list(
        (branch) => branch.isDocument,
        () => true,
      )
      .map((branch) => branch.id);
    same([listed.sort(), tree.root.size], [[...ids].sort(), ids.size], "tree");
  }
  const found = (search) => ["a", "a/b", "a//b", "a.b/c", "ab/C"].filter(matcher(search)).join(" ");
  same(
    ["a/#", "+/+", "a/+/b", "a.b/+", "#", "b/c"].map(found),
    ["a a/b a//b", "a/b a.b/c ab/C", "a//b", "a.b/c", "a a/b a//b a.b/c ab/C", "a.b/c ab/C"],
    "search",
  );
  return "ok";
})();
