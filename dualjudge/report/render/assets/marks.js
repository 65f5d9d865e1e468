// A person's labels: keeping them in the browser, and writing labels.csv.

// This repeats `escaped` in data/verdict_file.py; a test checks that they agree.
const FORMULA = /^'*([\t-\r\x1c-\x20\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])/;
const NEGATIVE_NUMBER = /^-[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?$/;

function csvCell(text) {
  const escaped = FORMULA.test(text) && !NEGATIVE_NUMBER.test(text) ? `'${text}` : text;
  return `"${escaped.replaceAll("\0", "\ufffd").replaceAll('"', '""')}"`;
}

class Marks {
  kept = true; // False where the browser has no storage for this page.
  #marks = new Map(); // By id: {label, how, note, hash}. One with only a note has no label.
  // Every file shares one storage, so the keys name this page. Each mark has a key of its own, so
  // that two tabs don't overwrite each other's.
  #prefix = `dualjudge ${JSON.stringify([location.pathname, location.search, document.title])} `;

  constructor(items, onChange) {
    this.hashes = new Map(items.map((item) => [item.id, item.hash]));
    this.onChange = onChange;
    this.#load();
    addEventListener("storage", () => {
      this.#load();
      onChange();
    });
  }

  of(item) {
    return this.#marks.get(item.id) ?? { note: "" };
  }

  labelled() {
    return [...this.#marks].filter(([, mark]) => mark.label).sort(([a], [b]) => (a < b ? -1 : 1));
  }

  update(item, changes) {
    const mark = { ...this.of(item), ...changes, hash: item.hash };
    this.#marks.set(item.id, mark);
    this.#withStorage((storage) => storage.setItem(this.#prefix + item.id, JSON.stringify(mark)));
    if ("label" in changes) this.onChange();
  }

  clear() {
    this.#withStorage((storage) => this.#keys(storage).forEach((key) => storage.removeItem(key)));
    this.#marks.clear();
    this.onChange();
  }

  csv() {
    const rows = this.labelled().map(([id, { label, how, note, hash }]) => [id, label, how, note, hash].map(csvCell).join(","));
    return `\ufeff${["id,label,how,note,text_hash", ...rows].join("\r\n")}\r\n`; // Excel needs the mark to read UTF-8.
  }

  // A mark is dropped if its item's text has changed since.
  #load() {
    this.#withStorage((storage) => {
      const stored = this.#keys(storage).map((key) => [key.slice(this.#prefix.length), JSON.parse(storage.getItem(key))]);
      this.#marks = new Map(stored.filter(([id, { hash }]) => (this.hashes.get(id) ?? hash) === hash));
    });
  }

  #keys(storage) {
    return Object.keys(storage).filter((key) => key.startsWith(this.#prefix));
  }

  #withStorage(use) {
    try {
      use(localStorage);
    } catch {
      this.kept = false;
    }
  }
}
