// Verdicts under other weights. This repeats judging/aggregators.py; a test checks that they agree.

const TIE_WIDTH = 1e-9;
const winnerOf = (margin) => (Math.abs(margin) <= TIE_WIDTH ? "tie" : margin > 0 ? "A" : "B");
const nameKey = (name) => name.toLowerCase();

function normalised(weights) {
  const total = sum(weights);
  return weights.map((weight) => weight / total);
}

class Weights {
  #own = new Map(); // Crisp weights before scaling, by a shared rubric's category or by the rubric.
  #factors = new Map(); // By criterion name, across all rubrics.
  #margins = new Map(); // By pair, until the next change.

  constructor(arms, onChange) {
    this.arms = arms;
    this.onChange = onChange;
  }

  own(rubric) {
    return this.#own.get(rubric.category ?? rubric) ?? rubric.criteria.map((c) => c.weight);
  }

  setOwn(rubric, place, weight) {
    const own = this.own(rubric).with(place, weight);
    if (sum(own) > 0 && sum(this.#fuzzy(rubric, own)) > 0) {
      this.#own.set(rubric.category ?? rubric, own);
    }
    this.#changed();
  }

  factor(name) {
    return this.#factors.get(nameKey(name)) ?? 1;
  }

  setFactor(name, factor) {
    this.#factors.set(nameKey(name), factor);
    this.#changed();
  }

  reset() {
    this.#own.clear();
    this.#factors.clear();
    this.#changed();
  }

  // Both kinds of weight, each summing to 1.
  of(rubric) {
    const crisp = this.own(rubric).map((own, i) => own * this.factor(rubric.criteria[i].name));
    return { crisp: normalised(crisp), fuzzy: normalised(this.#fuzzy(rubric, crisp)) };
  }

  // Each arm's margin, in all and in each order.
  margins(pair) {
    const untouched = !this.#own.size && !this.#factors.size;
    // No weight can overturn a verdict that a must-pass criterion decided.
    if (untouched || pair.error || !pair.rubric || pair.decidedBy) {
      return { all: pair.margins, orders: pair.orders.map((order) => order.margins) };
    }
    if (!this.#margins.has(pair)) this.#margins.set(pair, this.#weigh(pair));
    return this.#margins.get(pair);
  }

  #weigh(pair) {
    const { criteria, alpha } = pair.rubric;
    const weights = this.of(pair.rubric);
    const orders = pair.orders.map((order, n) => {
      const crisp = sum(criteria.map((c, i) => weights.crisp[i] * c.leads[n][0]));
      const fuzzy = sum(criteria.map((c, i) => weights.fuzzy[i] * c.leads[n][1]));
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

  #changed() {
    this.#margins.clear();
    this.onChange();
  }
}
