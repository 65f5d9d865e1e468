// One item of the list: its summary line, opening it, copying it, and its keys.

function itemRow(item, unit, view, address, review) {
  const preview = (item.question || item.response || item.id).slice(0, 300);
  const excerpt = item.question && view.excerpt?.(item).slice(0, 300);
  const about = [item.category, view.about?.(item), item.id.slice(0, 300)].filter(Boolean).join(" · ");
  const summary = el("summary", { onclick: toggle },
    live("span.tags", () => view.verdict(item)),
    el("span.gist", {},
      el("span", { dir: directionOf(preview) }, preview),
      excerpt && el("span.excerpt", { dir: directionOf(excerpt) }, excerpt),
      el("small", {}, about)),
    live("span.tags", () => [review?.tag(item), view.tags(item)]));
  const element = el("details.item", { onkeydown, ontoggle: () => show(element.open) }, summary);
  let marking = null;

  function show(open) {
    element.open = open;
    if (!open || element.children.length > 1) return;
    marking = review?.markingInList(item);
    const inside = el("div.inside", { tabindex: -1 }, el("div.actions", {}, marking?.element, copyButtons()), view.inside(item));
    element.append(inside);
    explainTerms(inside);
  }

  function toggle(event) {
    event.preventDefault();
    show(!element.open);
    const others = address.all("item").filter((id) => id !== item.id);
    address.set({ item: element.open ? [...others, item.id] : others });
  }

  // J and K close this item, and open the next or the previous one.
  function onkeydown(event) {
    const key = shortcut(event);
    const next = key === "j" ? element.nextSibling : key === "k" && element.previousSibling;
    if (!next) return element.open && marking?.press(event);
    if (element.open) summary.click();
    if (!next.open) next.firstChild.click();
    next.firstChild.focus({ preventScroll: true });
    next.scrollIntoView();
  }

  function copyButtons() {
    const link = () => `${location.href.split("#")[0]}#${new URLSearchParams({ item: item.id })}`;
    const markdown = () => asMarkdown([[capitalised(unit), item.id], ...view.markdown(item)]);
    return el("div.controls", {}, view.markdown && copyButton("Copy as Markdown", markdown), copyButton("Copy link", link));
  }

  return { element, show };
}
