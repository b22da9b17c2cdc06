// Looks keys up. The question is kept in the URL's fragment, so it can be shared as a link.

function offerLookup(tables) {
  const select = byId("lookup-table");
  if (select.options.length === tables.length) return; // tables are only ever added
  byId("lookup").hidden = false;
  select.replaceChildren(...tables.map((name) => html("option", { value: name }, name)));
  lookUp();
}

// The quotes show a key that is empty, or ends in a space.
const quoted = (key) => html("code", {}, `"${key}"`);
let lookups = 0;

async function lookUp() {
  const asked = new URLSearchParams(location.hash.slice(1)), number = ++lookups;
  if (!asked.has("table") || !asked.has("key")) return;
  const question = { table: asked.get("table"), key: asked.get("key") };
  const page = asked.has("collection") && { collection: asked.get("collection"), from: asked.get("from") ?? "" };
  byId("lookup-table").value = question.table;
  byId("lookup-key").value = question.key;
  byId("lookup-result").replaceChildren(html("p", {}, badge("busy", "waiting"), " for ", quoted(question.key)));
  const answer = await ask({ ...question, ...page }).then(
    ({ key, found, value, truncated, collections = [] }) => [
      html("p", {}, quoted(key), found ? " has the value" : " has no value"),
      found && html("pre", {}, value),
      truncated && note("The value is longer than this."),
      ...collections.flatMap((collection) => showCollection(question, collection)),
    ],
    (error) => [html("p", {}, badge("bad", "failed"), " for ", quoted(question.key), ": ", error.message)]);
  if (number === lookups) byId("lookup-result").replaceChildren(...answer.filter(Boolean));
}

function showCollection(question, { name, type, length, entries, next }) {
  return [
    html("p", {}, html("code", {}, name), `, a ${type}, has ${length} ${length === 1 ? "entry" : "entries"}`),
    html("pre", {}, entries.map(({ key, value, truncated }) => `${key}  ${value}${truncated ? "…" : ""}`).join("\n")),
    next && html("a", { href: `#${new URLSearchParams({ ...question, collection: name, from: next })}` }, "Next entries"),
  ];
}

byId("lookup-form").addEventListener("submit", (event) => {
  event.preventDefault();
  history.replaceState(null, "", `#${new URLSearchParams({ table: byId("lookup-table").value, key: byId("lookup-key").value })}`);
  lookUp();
});
addEventListener("hashchange", lookUp);
