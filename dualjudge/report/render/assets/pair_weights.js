// Pairs' verdicts under other weights, and the sliders that set them.

const TIE_WIDTH = 1e-9;
const SIDES = ["A", "B"];
const winnerOf = (margin) => (Math.abs(margin) <= TIE_WIDTH ? "tie" : margin > 0 ? "A" : "B");
// The system on a side, or the side's own letter in a run with no systems.
const nameOf = (pair, side) => pair.systems?.[SIDES.indexOf(side)] ?? side;

function normalised(weights) {
  const total = sum(weights);
  return weights.map((weight) => weight / total);
}

// This repeats judging/aggregators.py; a test checks that they agree.
class PairWeights extends Weights {
  #margins = new Map(); // By pair, until the next change.

  constructor({ arms, items }, onChange) {
    super(onChange);
    this.arms = arms;
    // A key holds the weights as judged, so that a move is dropped once the rubric has changed.
    for (const { id, rubric } of items.filter((pair) => pair.rubric)) {
      rubric.key = JSON.stringify([rubric.category ?? [id], rubric.criteria.map((c) => [c.name, c.weight])]);
    }
  }

  // The crisp weights before scaling. The pairs of a category share them, if they share its rubric.
  own(rubric) {
    return this.moved(rubric.key) ?? rubric.criteria.map((c) => c.weight);
  }

  // A move that would leave no weight at all is undone.
  setOwn(rubric, place, weight) {
    const own = this.own(rubric).with(place, weight);
    if (sum(own) > 0 && sum(this.#fuzzy(rubric, own)) > 0) this.move(rubric.key, own);
    else this.changed();
  }

  changed() {
    this.#margins.clear();
    super.changed();
  }

  // Both kinds of weight, each summing to 1.
  of(rubric) {
    const crisp = this.own(rubric).map((own, i) => own * this.factor(rubric.criteria[i].name));
    return { crisp: normalised(crisp), fuzzy: normalised(this.#fuzzy(rubric, crisp)) };
  }

  // Each arm's margin, in all and in each order.
  margins(pair) {
    // No weight can overturn a verdict that a must-pass criterion decided.
    if (this.untouched || pair.error || !pair.rubric || pair.decidedBy) {
      return { all: pair.margins, orders: pair.orders.map((order) => order.margins) };
    }
    if (!this.#margins.has(pair)) this.#margins.set(pair, this.#weigh(pair));
    return this.#margins.get(pair);
  }

  #weigh(pair) {
    const { criteria, alpha } = pair.rubric;
    const weights = this.of(pair.rubric);
    const orders = pair.orders.map((order, n) => {
      const crisp = sum(criteria.map((c, i) => weights.crisp[i] * c.margins[n].crisp));
      const fuzzy = sum(criteria.map((c, i) => weights.fuzzy[i] * c.margins[n].fuzzy));
      const direct = order.margins[this.arms.indexOf("direct")];
      const margins = { crisp, fuzzy, direct, dual: alpha * fuzzy + (1 - alpha) * direct };
      return this.arms.map((arm) => margins[arm]);
    });
    return { all: this.arms.map((_, arm) => mean(orders.map((order) => order[arm]))), orders };
  }

  // A fuzzy weight moves in proportion to its crisp one.
  #fuzzy(rubric, crisp) {
    return rubric.criteria.map(({ weight, fuzzyWeight }, i) =>
      weight ? (fuzzyWeight * crisp[i]) / weight : fuzzyWeight + crisp[i],
    );
  }
}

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
function pairFigures({ items, arms, main, baseline }, weights) {
  const scored = sampled(items).filter((pair) => !pair.error);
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
function servedBy(category, listing) {
  if (category !== "all") return `the category ${category}`;
  const someHaveTheirOwn = listing.items.some((pair) => pair.rubric && pair.rubric.category !== "all");
  return someHaveTheirOwn ? "categories with no rubric of their own" : "every pair";
}

function pairWhatIf(listing, weights) {
  const rubrics = listing.items.filter((pair) => !pair.error && pair.rubric).map((pair) => pair.rubric);
  if (!listing.reweighable || !rubrics.length) return null;
  const shared = new Map(rubrics.filter((r) => r.category !== null).map((r) => [r.category, r]));
  const figures = () => {
    const { measure, pairs, rows } = pairFigures(listing, weights);
    const caution = measure === "accuracy" ? " Weights tuned on these labels will do worse on new pairs." : "";
    return {
      header: [measure, "as judged", "now", "verdicts changed"],
      rows: rows.map(({ name, before, now, changed, main }) => ({ cells: [name, before, now, count(changed)], main })),
      note: `On ${counted(pairs, "listed pair")}.${caution}`,
    };
  };
  return whatIfCard({
    about: shared.size ? "Change a category's weights, and the verdicts follow with no call." : aboutScaling("pair"),
    sliders: shared.size ? categorySliders(shared, weights, listing) : scalingSliders(rubrics.flatMap((r) => r.criteria), weights, "pair"),
    figures,
    weights,
    file: weightsFile(listing, shared, weights),
  });
}

// A person's rubric goes back as YAML, in which a fault has a negative weight.
function weightsFile({ rubric, criteriaFile: original }, shared, weights) {
  const name = rubric ? "rubric.yaml" : "criteria_config.json";
  const settings = () => `mode.criteria_config=${name}`;
  const weightOf = (criterion, place) => Number(((criterion.weight < 0 ? -1 : 1) * weights.of(shared.get("all")).crisp[place]).toFixed(6));
  const text = () => (rubric ? rubricYaml(rubric, weightOf, `Use with: ${settings()}`) : criteriaFile(original, shared, weights));
  return (rubric ? shared.has("all") : original) && { name, text, settings };
}

function categorySliders(shared, weights, listing) {
  const names = [...shared.keys()].sort();
  const select = el("select", { "aria-label": "Category to weigh" }, names.map((n) => el("option", { value: n }, `For ${servedBy(n, listing)}`)));
  const sliders = el("div");
  const show = () => {
    const rubric = shared.get(names[select.selectedIndex]);
    fill(sliders, rubric.criteria.map(({ name }, i) => namedSlider(name, weightSlider(weights, rubric, i))));
  };
  select.addEventListener("change", show);
  show();
  return [names.length > 1 && select, sliders];
}

function criteriaFile(original, shared, weights) {
  const file = structuredClone(original);
  for (const [category, { criteria }] of Object.entries(file.categories)) {
    if (!shared.has(category)) continue;
    const { crisp, fuzzy } = weights.of(shared.get(category));
    criteria.forEach((c, i) => Object.assign(c, { weight: crisp[i], fuzzy_weight: fuzzy[i], as_written: [crisp[i], fuzzy[i]] }));
  }
  return `${JSON.stringify(file, null, 2)}\n`;
}
