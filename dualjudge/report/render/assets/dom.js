// Building elements. Strings only ever become text nodes, so nobody's text is read as markup.

function el(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else element.setAttribute(key, value);
  }
  fill(element, ...children);
  return element;
}

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(child);
}

const count = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const capitalised = (word) => word[0].toUpperCase() + word.slice(1);
const brief = (number) => String(Number(number.toFixed(2)));
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const mean = (numbers) => sum(numbers) / numbers.length;

// This repeats `name_key` in text.py, but for the few letters that lower case does not fold.
const nameKey = (name) =>
  name.normalize("NFKC").toLowerCase().replaceAll("_", " ").trim().replace(/^\*\*|\*\*$/g, "").trim().replace(/\s+/g, " ");

// A rubric names a text in braces. A person finds that text on the page, under its name.
function inWords(rubricText, shown) {
  const key = (name) => nameKey(name.replace(/[.-]/g, " "));
  const names = ["question", "prompt", "response", "reference", ...shown.map(([name]) => name)].map(key);
  return rubricText?.replace(/\\[a-zA-Z]+(?:\{[^{}]*\})+|(?<![_^\\])\{\{?([^{}]+)\}\}?/g, (all, name) => (name && names.includes(key(name)) ? name.trim() : all));
}

// An exact half goes to the even digit, as in the figures that Python drew.
function fixed(number, places = 2) {
  const halves = Math.abs(number) * 2 ** (places + 1);
  return (number - (halves % 4 === 1 ? Math.sign(number) * 1e-9 : 0)).toFixed(places);
}

const percent = (share, places = 1) => `${fixed(100 * share, places)}%`;

const tag = (text, colour) => el(`span.tag.${colour}`, {}, text);
// A system has one colour and one short name on the whole page.
const SYSTEMS = new Map(JSON.parse(document.body.dataset.systems).map(([name, short], place) => [name, { short, place }]));

function systemOf(name) {
  if (!SYSTEMS.has(name)) SYSTEMS.set(name, { short: name, place: SYSTEMS.size });
  const { short, place } = SYSTEMS.get(name);
  return { short, colour: `system-${place % 8}` };
}

const systemName = (name, title = name) => el(`bdi.system.${systemOf(name).colour}`, { title }, systemOf(name).short);
const titled = (title, ...body) => el("div", {}, el("h3", {}, title), body);

// The key of an event, unless it is being typed into a field or is part of the browser's own shortcut.
const shortcut = (event) =>
  event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.target.matches("[type=text], textarea, select")
    ? null
    : event.key.toLowerCase();

// Every file shares one storage, so a key for what belongs to this page has this in it.
const THIS_PAGE = JSON.stringify([location.pathname, location.search, document.title]);

// Settings that outlast a reload, where the browser has storage for this page.
function remembered(key) {
  try {
    return JSON.parse(localStorage.getItem(`dualjudge-view ${key}`));
  } catch {
    return null;
  }
}

function remember(key, value) {
  try {
    localStorage.setItem(`dualjudge-view ${key}`, JSON.stringify(value));
  } catch {
    // A sandboxed frame refuses. The setting then lasts until the page is closed.
  }
}

function download(name, text) {
  el("a", { href: URL.createObjectURL(new Blob([text])), download: name }).click();
}

// Where the browser refuses the clipboard, as in a frame, the text is shown selected.
function copyButton(label, text) {
  const button = el("button", { type: "button", onblur: () => fill(button, label) }, label);
  const toSelect = el("textarea", { readonly: "", rows: 6, "aria-label": "Text to copy", onblur: () => (toSelect.hidden = true) });
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(text());
      fill(button, "Copied");
    } catch {
      button.parentNode.append(Object.assign(toSelect, { value: text(), hidden: false }));
      toSelect.select();
    }
  });
  return button;
}

// An element that is drawn again by `redraw`, whenever a weight or a label changes.
const drawings = new WeakMap();

function live(name, draw, attributes = {}) {
  const element = el(name, { ...attributes, "data-live": "" }, draw());
  drawings.set(element, () => fill(element, draw()));
  return element;
}

function redraw(within = document) {
  for (const element of within.querySelectorAll("[data-live]")) drawings.get(element)();
}

// A slider stays the same element while it is dragged, and follows `get` if something else moves it.
function slider(label, limits, get, set, shown) {
  const input = el("input", { type: "range", "aria-label": label, ...limits });
  // A browser moves a slider as soon as a finger lands on it. The move counts only once the finger
  // lifts or goes sideways, since a finger that goes up or down is scrolling the page.
  let touch = null;
  const settle = () => {
    const moved = touch?.moved;
    touch = null;
    if (moved) input.dispatchEvent(new Event("input"));
  };
  input.addEventListener("pointerdown", (event) => (touch = event.pointerType === "touch" ? { x: event.x, y: event.y } : null));
  input.addEventListener("pointermove", ({ x, y }) => touch && Math.abs(x - touch.x) > 10 + Math.abs(y - touch.y) && settle());
  input.addEventListener("pointerup", settle);
  input.addEventListener("pointercancel", () => (input.value = get()));
  input.addEventListener("touchend", () => {
    input.value = get();
    touch = null;
  });
  input.addEventListener("input", () => (touch ? (touch.moved = true) : set(input.valueAsNumber)));
  const draw = () => {
    input.value = get();
    input.setAttribute("aria-valuetext", shown());
    return shown();
  };
  return el("div.slider", {}, input, live("output", draw, { "aria-hidden": true }));
}
