// A graded response in the list: its line, its filters, and what opening it shows.

function makeView(listing, changed) {
  const weights = new GradeWeights(listing, changed);
  const shortfalls = (item) => item.grades.filter((grade) => grade.failed);
  const gap = (item) => (item.human === null || item.score === null ? -1 : Math.abs(item.score - item.human));
  const scoredByPeople = listing.items.some((item) => item.human !== null);

  function outcome(item) {
    const { score, passed } = weights.result(item);
    if (passed === null) return item.error ? ["error", "warn"] : ["n/a", "tie"];
    return [`${score === null ? "" : `${fixed(score)} `}${passed ? "pass" : "fail"}`, passed ? "good" : "bad"];
  }

  const material = (item) => [
    item.question && titled("Prompt", textBox(item.question, "Prompt")),
    Object.entries(item.columns).map(([name, text]) => titled(capitalised(name), textBox(text, name))),
    titled("Response", textBox(item.response, "Response")),
  ];

  const criterion = (item) => (grade) =>
    el("div.weighed", {},
      el("div", { dir: "auto" }, el("b", {}, grade.name), el("small", {}, grade.description)),
      el("div", {},
        el("div.tags", {}, tag(gradeInWords(grade), gradeColour(grade)), grade.mustPass && tag("must pass", "tie")),
        gradeSlider(weights, grade, item.grades)),
      el("div", { dir: "auto" }, withInlineCode(grade.reason)));

  return {
    filters: {
      Failed: (item) => weights.result(item).passed === false,
      Passed: (item) => weights.result(item).passed === true,
      Errors: (item) => Boolean(item.error),
    },
    choices: { System: (item) => item.system, "Failed criterion": (item) => shortfalls(item).map((grade) => grade.name.slice(0, 80)) },
    sorts: {
      "Worst first": (item) => {
        const { score, passed } = weights.result(item);
        return passed === null ? 1e15 : (passed ? 1e6 : 0) + (score ?? 0);
      },
      "Highest score first": (item) => -(weights.result(item).score ?? -1e15),
      ...(scoredByPeople && { "Furthest from people's score": (item) => -gap(item) }),
    },
    excerpt: (item) => item.response,
    texts: (item) => [item.response, item.error, Object.values(item.columns), item.grades.map((grade) => [grade.name, grade.reason])],
    verdict: (item) => tag(outcome(item)[0], `solid.${outcome(item)[1]}`),
    tags: (item) => [
      item.system && tag(item.system.slice(0, 24), "tie"),
      shortfalls(item).length > 0 && tag(shortfalls(item).length > 1 ? `${shortfalls(item).length} criteria` : shortfalls(item)[0].name.slice(0, 24), "bad"),
      item.human !== null && tag(`people: ${fixed(item.human)}`, "tie"),
      item.correction !== null && tag("corrected", "series-1"),
    ],
    inside: (item) => [
      item.error && el("p.warning", {}, item.error),
      item.correction !== null && el("p.about", {}, `A person's score replaces the judge's${item.score === null ? "" : `, which was ${fixed(item.score)}`}.`),
      item.note && el("p.about", { dir: "auto" }, `Note: ${item.note}`),
      material(item),
      item.grades.length > 0 && titled("Criteria, with their weights", item.grades.map(criterion(item))),
      item.rawReply && titled("The judge's reply", textBox(item.rawReply, "The judge's reply")),
    ],
    markdown: (item) => [
      ["Prompt", item.question],
      ...Object.entries(item.columns).map(([name, text]) => [capitalised(name), text]),
      ["Response", item.response],
      [`Result: ${outcome(item)[0]}`, item.error || item.grades.map((g) => `${g.name}: ${gradeInWords(g)}. ${g.reason}`.trim()).join("\n")],
    ],
    controls: () => gradeWhatIf(listing, weights),
    review: scoreReview(material),
  };
}

function gradeColour({ value, weight, failed, hasLevels }) {
  if (value === null) return "tie";
  return failed ? "bad" : hasLevels && value !== (weight < 0 ? 0 : 1) ? "warn" : "good";
}

function gradeInWords({ score, value, weight, failed, hasLevels }) {
  if (value === null) return "n/a";
  if (hasLevels) return `level ${brief(score)}`;
  const word = weight < 0 ? (failed ? "present" : "absent") : failed ? "not met" : "met";
  return Number.isInteger(score) ? word : `${word} (${fixed(score)})`;
}
