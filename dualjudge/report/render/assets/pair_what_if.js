// The sliders below the list, and what they do to the run's figures.

const MOST_NAMES = 8;

function weightSlider(weights, rubric, place) {
  return slider(
    `Weight of ${rubric.criteria[place].name}`,
    { min: 0, max: 100 },
    () => 100 * weights.own(rubric)[place],
    (value) => weights.setOwn(rubric, place, value / 100),
    () => percent(weights.of(rubric).crisp[place], 0),
  );
}

// Before the sliders and now: each system's win rate, or else each arm's accuracy or A's wins.
function standings({ items, arms, main, baseline }, weights) {
  const scored = items.filter((pair) => !pair.error);
  const row = (name, arm, pairs, tested, credit) => {
    const before = (pair) => winnerOf(pair.margins[arm]);
    const now = (pair) => winnerOf(weights.margins(pair).all[arm]);
    const known = tested.filter((pair) => pair.margins[arm] !== null);
    const rate = (winner) => (known.length ? percent(mean(known.map((pair) => credit(pair, winner(pair))))) : "–");
    const changed = pairs.filter((pair) => before(pair) !== now(pair)).length;
    return { name, before: rate(before), now: rate(now), changed };
  };
  const met = scored.filter((pair) => pair.systems && (!baseline || pair.systems.includes(baseline)));
  if (met.length) {
    const systems = [...new Set(met.flatMap((pair) => pair.systems))].filter((name) => name !== baseline).sort();
    const rows = systems.map((name) => {
      const own = met.filter((pair) => pair.systems.includes(name));
      const credit = (pair, winner) => ((pair.correction ?? winner) === "tie" ? 0.5 : nameOf(pair, pair.correction ?? winner) === name);
      return row(name, main, own, own, credit);
    });
    return { measure: baseline ? `win rate against ${baseline}` : "win rate", pairs: met.length, rows };
  }
  const labelled = scored.filter((pair) => pair.label);
  const tested = labelled.length ? labelled : scored;
  const credit = (pair, winner) => winner === (pair.label ?? "A");
  const rows = arms.map((name, arm) => ({ ...row(name, arm, scored, tested, credit), main: arm === main }));
  return { measure: labelled.length ? "accuracy" : "A wins", pairs: tested.length, rows };
}

// In a criteria file, the rubric named "all" serves the categories that have none of their own.
function served(category, listing) {
  if (category !== "all") return `the category ${category}`;
  const someHaveTheirOwn = listing.items.some((pair) => pair.rubric && pair.rubric.category !== "all");
  return someHaveTheirOwn ? "categories with no rubric of their own" : "every pair";
}

function whatIf(listing, weights) {
  const rubrics = listing.items.filter((pair) => !pair.error && pair.rubric).map((pair) => pair.rubric);
  if (!listing.reweighable || !rubrics.length) return null;
  const shared = new Map(rubrics.filter((r) => r.category !== null).map((r) => [r.category, r]));
  const about = shared.size
    ? "Change a category's weights, and the verdicts follow with no call."
    : "Each pair has its own rubric. Scale a criterion wherever it occurs, or open a pair to change its weights.";
  const save = () => download("criteria_config.json", criteriaFile(listing.criteriaFile, shared, weights));
  return el("section.card.what-if", {},
    el("h2", {}, "What if the weights were different?"),
    el("p.about", {}, about),
    el("div.columns", {},
      shared.size ? byCategory(shared, weights, listing) : byName(rubrics, weights),
      live("div", () => outcome(listing, weights), { role: "status" })),
    el("div.controls", {},
      el("button", { type: "button", onclick: () => weights.reset() }, "Reset weights"),
      listing.criteriaFile && el("button", { type: "button", onclick: save }, "Download criteria_config.json")));
}

function byCategory(shared, weights, listing) {
  const names = [...shared.keys()].sort();
  const select = el("select", { "aria-label": "Category to weigh" }, names.map((n) => el("option", { value: n }, `For ${served(n, listing)}`)));
  const sliders = el("div");
  const show = () => {
    const rubric = shared.get(names[select.selectedIndex]);
    const named = ({ name }, i) => el("div.named", {}, el("bdi", {}, name), weightSlider(weights, rubric, i));
    fill(sliders, rubric.criteria.map(named));
  };
  select.addEventListener("change", show);
  show();
  return el("div", {}, names.length > 1 && select, sliders);
}

function byName(rubrics, weights) {
  const uses = Map.groupBy(rubrics.flatMap((rubric) => rubric.criteria), (c) => nameKey(c.name));
  const commonest = [...uses.values()].sort((a, b) => b.length - a.length).slice(0, MOST_NAMES);
  const named = ([{ name }], pairs) =>
    el("div.named", {},
      el("span", {}, el("bdi", {}, name), " ", el("small", {}, counted(pairs, "pair"))),
      slider(
        `Scale ${name}`,
        { min: -4, max: 4, step: 0.5 },
        () => Math.log2(weights.factor(name)),
        (doublings) => weights.setFactor(name, 2 ** doublings),
        () => `×${brief(weights.factor(name))}`,
      ));
  return el("div", {}, commonest.map((criteria) => named(criteria, criteria.length)));
}

function outcome(listing, weights) {
  const { measure, pairs, rows } = standings(listing, weights);
  const row = (cell, name, ...numbers) =>
    [el(cell, {}, name), numbers.map((number) => el(`${cell}.number`, {}, number))];
  const caution = measure === "accuracy" ? " Weights tuned on these labels will do worse on new pairs." : "";
  return [
    el("table", {},
      el("thead", {}, el("tr", {}, row("th", measure, "as judged", "now", "verdicts changed"))),
      el("tbody", {}, rows.map(({ name, before, now, changed, main }) =>
        el(main ? "tr.main" : "tr", {}, row("td", name, before, now, count(changed)))))),
    el("p.about", {}, `On ${counted(pairs, "listed pair")}.${caution}`),
  ];
}

function criteriaFile(original, shared, weights) {
  const file = structuredClone(original);
  for (const [category, { criteria }] of Object.entries(file.categories)) {
    if (!shared.has(category)) continue;
    const { crisp, fuzzy } = weights.of(shared.get(category));
    criteria.forEach((c, i) => Object.assign(c, { weight: crisp[i], fuzzy_weight: fuzzy[i] }));
  }
  return `${JSON.stringify(file, null, 2)}\n`;
}
