// Explaining the glossary's terms where they are used, on hover and on focus.

const definitions = new Map(
  [...document.querySelectorAll("#glossary dt")].map((dt) => [dt.textContent.toLowerCase(), dt.nextElementSibling]));
const alternatives = [...definitions.keys()].sort((a, b) => b.length - a.length).map((term) => term.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&"));
const TERM = new RegExp(`(?<![\\w=./-])(${alternatives.join("|")})s?(?![\\w=/-])`, "gi");
const tooltip = el("div.tooltip", { role: "tooltip", hidden: "" });
document.body.append(tooltip);
addEventListener("keydown", (event) => event.key === "Escape" && (tooltip.hidden = true));

function termFor(word, definition) {
  const hide = () => (tooltip.hidden = true);
  const show = () => {
    fill(tooltip, definition.textContent);
    tooltip.hidden = false;
    const { left, bottom } = term.getBoundingClientRect();
    const furthest = document.documentElement.clientWidth - tooltip.offsetWidth - 8;
    tooltip.style.translate = `${Math.max(8, Math.min(left, furthest)) + scrollX}px ${bottom + scrollY + 4}px`;
  };
  const events = { onmouseenter: show, onfocus: show, onmouseleave: hide, onblur: hide };
  const term = el("span.term", { tabindex: 0, "aria-describedby": definition.id, ...events }, word);
  return term;
}

// Marks the first use of each term in `part`, in the report's own words and not in users' text.
function explainTerms(part) {
  if (!definitions.size) return;
  const explained = new Set();
  for (const holder of part.querySelectorAll("h1, h2, .lead, .about, dt, .label, .heads > span, .notes li")) {
    if (holder.closest("summary, [data-live]")) continue;
    for (const node of [...holder.childNodes].filter((child) => child instanceof Text)) {
      // In rows and lists a capital marks a user's name, such as a criterion called Accuracy.
      const isName = (term) => holder.matches(".label, li") && /^[A-Z][a-z]/.test(term);
      const first = ([, term]) => !isName(term) && !explained.has(term.toLowerCase()) && explained.add(term.toLowerCase());
      for (const { 0: word, 1: term, index } of [...node.data.matchAll(TERM)].filter(first).reverse()) {
        const used = node.splitText(index);
        used.splitText(word.length);
        used.replaceWith(termFor(word, definitions.get(term.toLowerCase())));
      }
    }
  }
}
