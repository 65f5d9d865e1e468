// Scores under other weights. This repeats grading/scoring.py; a test checks that they agree.

const ROUNDING = 1e-9;
const MOST_SLIDERS = 8;

class GradeWeights {
  #own = new Map(); // By the criterion's name in a shared rubric, and otherwise by one response's grade.
  #factors = new Map(); // By criterion name, across responses that have rubrics of their own.

  constructor(listing, changed) {
    Object.assign(this, { listing, changed, threshold: listing.threshold });
  }

  own(grade) {
    return this.#own.get(this.listing.rubric ? grade.name : grade) ?? grade.weight;
  }

  factor(name) {
    return this.#factors.get(name.toLowerCase()) ?? 1;
  }

  of(grade) {
    return this.own(grade) * this.factor(grade.name);
  }

  setOwn(grade, weight) {
    this.#own.set(this.listing.rubric ? grade.name : grade, weight);
    this.changed();
  }

  setFactor(name, factor) {
    this.#factors.set(name.toLowerCase(), factor);
    this.changed();
  }

  setThreshold(threshold) {
    this.threshold = threshold;
    this.changed();
  }

  reset() {
    this.#own.clear();
    this.#factors.clear();
    this.setThreshold(this.listing.threshold);
  }

  // A person's correction replaces the judge's score, whatever the weights.
  result(item) {
    const reaches = (score) => score >= this.threshold - ROUNDING;
    if (item.correction !== null) return { score: item.correction, passed: reaches(item.correction) };
    const applying = item.grades.filter((grade) => grade.value !== null);
    const possible = sum(applying.map((grade) => Math.max(0, this.of(grade))));
    const score = possible ? sum(applying.map((grade) => this.of(grade) * grade.value)) / possible : null;
    const vetoed = applying.some((grade) => grade.failed && (grade.mustPass || (score === null && this.of(grade))));
    return { score, passed: vetoed ? false : score === null ? null : reaches(score) };
  }
}

// A weight keeps its sign, since the sign says whether the criterion is a fault.
function gradeSlider(weights, grade, rubric) {
  const most = 2 * Math.max(...rubric.map((each) => Math.abs(each.weight)));
  const sign = grade.weight < 0 ? -1 : 1;
  return slider(
    `Weight of ${grade.name}`,
    { min: 0, max: most, step: 10 ** Math.floor(Math.log10(most / 20)) },
    () => Math.abs(weights.own(grade)),
    (size) => weights.setOwn(grade, sign * size),
    () => String(Number(weights.of(grade).toPrecision(3))),
  );
}

function gradeWhatIf(listing, weights) {
  const grades = listing.items.flatMap((item) => item.grades);
  if (!grades.length) return null;
  const named = (name, control) => el("div.named", {}, el("bdi", {}, name.length > 80 ? `${name.slice(0, 79)}…` : name), control);
  const scaled = (name) =>
    slider(
      `Scale ${name}`,
      { min: -4, max: 4, step: 0.5 },
      () => Math.log2(weights.factor(name)),
      (doublings) => weights.setFactor(name, 2 ** doublings),
      () => `×${brief(weights.factor(name))}`,
    );
  const shared = listing.rubric?.criteria;
  const commonest = [...Map.groupBy(grades, (grade) => grade.name.toLowerCase()).values()].sort((a, b) => b.length - a.length);
  const sliders = shared
    ? shared.map((criterion) => named(criterion.name, gradeSlider(weights, criterion, shared)))
    : commonest.slice(0, MOST_SLIDERS).map(([{ name }]) => named(name, scaled(name)));
  const threshold = slider(
    "Threshold",
    { min: Math.min(0, listing.threshold), max: 1, step: 0.01 },
    () => weights.threshold,
    (value) => weights.setThreshold(value),
    () => brief(weights.threshold),
  );
  return el("section.card.what-if", {},
    el("h2", {}, "What if the weights were different?"),
    el("p.about", {}, shared
      ? "Change a weight or the threshold, and the scores follow with no call."
      : "Responses have rubrics of their own. Scale a criterion wherever it occurs, or open a response to change its weights."),
    el("div.columns", {},
      el("div", {}, sliders, named("grade.threshold", threshold)),
      live("div", () => gradeOutcome(listing, weights), { role: "status" })),
    el("div.controls", {},
      el("button", { type: "button", onclick: () => weights.reset() }, "Reset weights"),
      shared && el("button", { type: "button", onclick: () => download("rubric.yaml", rubricYaml(listing.rubric, weights)) }, "Download rubric.yaml")));
}

function gradeOutcome(listing, weights) {
  const asGraded = new GradeWeights(listing);
  const figures = (items, using) => {
    const results = items.map((item) => using.result(item));
    const [scores, passes] = ["score", "passed"].map((key) => results.map((r) => r[key]).filter((value) => value !== null));
    return [scores.length ? fixed(Math.max(0, mean(scores))) : "–", passes.length ? percent(mean(passes)) : "–"];
  };
  const row = (cell, name, ...numbers) => el("tr", {}, el(cell, {}, name), numbers.map((number) => el(`${cell}.number`, {}, number)));
  const rows = [...Map.groupBy(listing.items, (item) => item.system)].map(([system, items]) => {
    const [before, now] = [figures(items, asGraded), figures(items, weights)];
    return ["mean score", "pass rate"].map((name, i) => row("td", system ? `${system}: ${name}` : name, before[i], now[i]));
  });
  const changed = listing.items.filter((item) => asGraded.result(item).passed !== weights.result(item).passed);
  return [
    el("table", {}, el("thead", {}, row("th", "", "as graded", "now")), el("tbody", {}, rows)),
    el("p.about", {}, `Passing or failing changes for ${count(changed.length)} of ${counted(listing.items.length, "listed response")}.`),
  ];
}

// A JSON string is a YAML string too.
function rubricYaml({ guidance, criteria }, weights) {
  const quoted = JSON.stringify;
  const lines = criteria.map((c) => [
    `  - name: ${quoted(c.name)}`,
    c.description && `    description: ${quoted(c.description)}`,
    `    weight: ${weights.of(c)}`,
    c.must_pass && "    must_pass: true",
    c.levels.length > 0 && ["    levels:", c.levels.map((level) => `      ${level.score}: ${quoted(level.description)}`)],
  ]);
  return `${[guidance && `guidance: ${quoted(guidance)}`, "criteria:", lines].flat(Infinity).filter(Boolean).join("\n")}\n`;
}
