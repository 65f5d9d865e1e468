// Starting the page.

document.getElementById("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
});

const listing = JSON.parse(document.getElementById("listing").textContent);
if (listing) {
  let source = null; // Of the latest event that can change a weight.
  for (const type of ["input", "click"]) addEventListener(type, (event) => (source = event.target), true);
  const weights = new Weights(listing.arms, () => list.follow(source));
  const pairs = listing.unit === "pair";
  const list = itemList(listing, pairs ? pairView(listing, weights) : responseView());
  const section = document.getElementById("list");
  fill(section,
    el("h2", {}, pairs ? "Pairs" : "Responses"),
    el("p.about", {}, listing.which),
    pairs && whatIf(listing, weights),
    list.element);
  list.refresh();
  // A link would do nothing in the frame that MLflow shows the page in.
  document.getElementById("to-list").addEventListener("click", () => {
    section.focus();
    section.scrollIntoView();
  });
}
