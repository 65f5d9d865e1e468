// An item of a task that has no view of its own: its texts, and its record's fields.

function makeView() {
  const named = (name) => capitalised(name.replaceAll("_", " "));
  const short = ([, value]) => value.length <= 12;
  const row = ([name, value]) => el("tr", {}, el("th", { scope: "row" }, named(name)), el("td", { dir: "auto" }, value));
  return {
    filters: { Failed: (item) => item.failed },
    texts: (item) => [Object.values(item.texts), Object.values(item.fields)],
    verdict: (item) => (item.failed ? tag("failed", "warn") : tag("scored", "tie")),
    tags: (item) => Object.entries(item.fields).filter(short).slice(0, 2).map(([name, value]) => tag(`${name}: ${value}`, "series-1")),
    markdown: (item) => [...Object.entries(item.texts), ...Object.entries(item.fields)].map(([name, text]) => [named(name), text]),
    inside: (item) => [
      Object.entries(item.texts).map(([name, text]) => titled(named(name), textBox(text, named(name)))),
      titled("Result", el("table", {}, el("tbody", {}, Object.entries(item.fields).map(row)))),
    ],
  };
}
