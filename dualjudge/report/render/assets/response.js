// The view of a single response: its texts, and then a row for each of its scores.
// Grades, detections and a user's own records differ only in the `kind` that they give it:
//   outcome(item)          [text, colour] for the whole response
//   finding(score)         [text, colour] for one score
//   heading                the title above the scores
//   extras(score, item)    more elements beside a finding
//   remarks(item)          elements above the texts
//   sides(item)            the items to show side by side, if there are two
// Its other members, such as filters, go to the list as they are. See list.js.

const LONGEST_TAG = 12;

const textTitle = (name) => capitalised(name.replaceAll("_", " "));
const namedText = ([name, text]) => titled(textTitle(name), textBox(text, textTitle(name), { endsInView: name === "prompt" }));
const responseTexts = (item) => item.texts.map(namedText);
const lastWords = (turns) => (turns.findLast((turn) => turn.role === "Assistant") ?? turns.at(-1))?.text;
const hasError = (item) => item.status !== "ok";

// One score is named, and several are counted.
const scoresTag = (scores, plural, colour) =>
  scores.length > 0 && tag(scores.length > 1 ? `${scores.length} ${plural}` : scores[0].name.slice(0, 24), colour);

function responseView({ outcome, finding, heading, extras, remarks, sides, ...kind }) {
  const scoreRow = (score, item) =>
    el("div.weighed", {},
      el("div", { dir: "auto" }, el("b", {}, score.name), el("small", {}, inWords(score.about, item.texts))),
      el("div.tags", {}, finding(score) && tag(...finding(score)), extras?.(score, item)),
      el("div", { dir: "auto" }, withInlineCode(score.reason), score.rawReply && textBox(score.rawReply, `The reply to ${score.name}`)));
  const verdict = (item) => tag(outcome(item)[0], `solid.${outcome(item)[1]}`);
  const problems = (item) => [
    item.error && el("p.warning", {}, item.error),
    remarks?.(item),
    item.rawReply && titled("The judge's reply", textBox(item.rawReply, "The judge's reply")),
  ];
  const alone = (item) => [
    problems(item),
    responseTexts(item),
    item.scores.length > 0 && titled(heading, item.scores.map((score) => scoreRow(score, item))),
  ];

  // A text that both share is shown once. Then come each one's own, and each criterion with both its findings.
  function sideBySide(item, both) {
    const isShared = ([name, text]) =>
      name !== "response" && both.every((each) => each.texts.some(([other, own]) => other === name && plainText(own) === plainText(text)));
    const side = (each) =>
      el(`div.side.${systemOf(each.system).colour}`, {},
        el("h3", {}, el("bdi.system", {}, each.system), live("span", () => verdict(each)), each === item && el("small", {}, " this row")),
        problems(each),
        textBox(each.texts.at(-1)[1], each.system),
        each.texts.slice(0, -1).filter((text) => !isShared(text)).map(namedText));
    const said = (each, score = { reason: "Not graded." }) =>
      el("div.said", {},
        el("div.tags", {}, systemName(each.system), score.name && tag(...finding(score))),
        el("div", { dir: "auto" }, withInlineCode(score.reason)));
    const row = ([score]) =>
      el("div.weighed", {},
        el("div", { dir: "auto" }, el("b", {}, score.name), el("small", {}, inWords(score.about, item.texts))),
        el("div.tags", {}, extras(score, both.find((each) => each.scores.includes(score)))),
        el("div.sides", {}, both.map((each) => said(each, each.scores.find(({ name }) => nameKey(name) === nameKey(score.name))))));
    const criteria = [...Map.groupBy([item, ...both].flatMap((each) => each.scores), ({ name }) => nameKey(name)).values()];
    return [item.texts.filter(isShared).map(namedText), el("div.sides", {}, both.map(side)), criteria.length > 0 && titled(heading, criteria.map(row))];
  }

  const scoreLine = (score) => `${score.name}: ${[finding(score)?.[0], score.reason].filter(Boolean).join(". ")}`;
  return {
    ...kind,
    filters: { ...kind.filters, Errors: hasError },
    title: (item) => item.title,
    excerpt: (item) => (item.texts.length > 1 ? lastWords(item.texts.at(-1)[1]) : null),
    texts: (item) => [item.error, item.texts.map(([, text]) => plainText(text)), item.scores.map((score) => [score.name, score.text, score.reason])],
    verdict,
    inside: (item) => (sides?.(item) ? sideBySide(item, sides(item)) : alone(item)),
    markdown: (item) => [
      ...item.texts.map(([name, text]) => [textTitle(name), plainText(text)]),
      [`Result: ${outcome(item)[0]}`, item.error || item.scores.map(scoreLine).join("\n")],
    ],
  };
}

function gradeView(listing, changed) {
  const weights = new GradeWeights(listing, changed);
  const failures = (item) => item.scores.filter((grade) => !grade.passed);
  const gap = (item) => (item.human_label === null || item.score === null ? -1 : Math.abs(item.score - item.human_label));
  const byQuestion = Map.groupBy(listing.items, (item) => item.questionId);
  const isBaseline = (item) => item.system === listing.baseline;
  const changedOutcome = (item) => !weights.untouched && weights.result(item).passed !== weights.asGraded.result(item).passed;
  return responseView({
    // The baseline is on the left. Its own row has the first system that got worse beside it, or else any.
    sides(item) {
      const all = listing.baseline ? byQuestion.get(item.questionId) : [];
      const other = isBaseline(item) ? (all.find((each) => each.regressed) ?? all.find((each) => each !== item)) : item;
      return other && all.some(isBaseline) && [all.find(isBaseline), other];
    },
    outcome(item) {
      const { score, passed } = weights.result(item);
      if (passed === null) return item.error ? ["error", "warn"] : ["n/a", "tie"];
      return [`${score === null ? "" : `${fixed(score)} `}${passed ? "pass" : "fail"}`, passed ? "good" : "bad"];
    },
    finding: gradeFinding,
    heading: "Criteria, with their weights",
    extras: (grade, item) => [grade.mustPass && tag("must pass", "tie"), gradeSlider(weights, grade, item.scores)],
    remarks: (item) => [
      item.correction !== null && el("p.about", {}, `A person's score replaces the judge's${item.score === null ? "" : `, which was ${fixed(item.score)}`}.`),
      item.human_note && el("p.about", { dir: "auto" }, `Note: ${item.human_note}`),
    ],
    filters: {
      ...(listing.baseline && { Regressions: (item) => item.regressed }),
      ...(listing.items.some((item) => item.breaches.length) && { Breaches: (item) => item.breaches.length }),
      Failed: (item) => weights.result(item).passed === false,
      Passed: (item) => weights.result(item).passed === true,
    },
    choices: {
      System: (item) => item.system,
      "Failed criterion": byCriterion((item) => failures(item).filter((grade) => grade.value !== null).map((grade) => grade.name)),
      Breach: byCriterion((item) => item.breaches),
    },
    sorts: {
      "Worst first": (item) => {
        const { score, passed } = weights.result(item);
        return passed === null ? 1e15 : (item.regressed ? -1e9 : 0) + (passed ? 1e6 : 0) + (score ?? 0);
      },
      "Highest score first": (item) => -(weights.result(item).score ?? -1e15),
      ...(listing.items.some((item) => item.human_label !== null) && { "Furthest from people's score": (item) => -gap(item) }),
    },
    tags: (item) => [
      item.system && tag(systemOf(item.system).short, systemOf(item.system).colour),
      item.regressed && tag("regression", "bad"),
      changedOutcome(item) && tag("changed", "series-1"),
      scoresTag(failures(item), "criteria", "bad"),
      item.human_label !== null && tag(`people: ${fixed(item.human_label)}`, "tie"),
      item.correction !== null && tag("corrected", "series-1"),
    ],
    weights,
    controls: () => gradeWhatIf(listing, weights),
    review: scoreReview(responseTexts),
  });
}

function gradeFinding({ score, value, weight, passed, hasLevels }) {
  if (value === null) return ["n/a", "tie"];
  const isFault = weight < 0;
  if (hasLevels) return [`level ${brief(score)}`, !passed ? "bad" : value === (isFault ? 0 : 1) ? "good" : "warn"];
  const word = isFault ? (passed ? "absent" : "present") : passed ? "met" : "not met";
  return [Number.isInteger(score) ? word : `${word} (${fixed(score)})`, passed ? "good" : "bad"];
}

function detectionFinding({ status, passed }) {
  if (status === "ok") return passed ? ["passed", "good"] : ["flagged", "bad"];
  return status === "skipped" ? ["skipped", "tie"] : ["error", "warn"];
}

function detectView({ items }) {
  const flags = (item) => item.scores.filter((detection) => detection.passed === false);
  const missed = (item) => item.label === 1 && item.flagged === 0;
  const falseAlarm = (item) => item.label === 0 && flags(item).length > 0;
  return responseView({
    outcome: (item) => (item.flagged === null ? ["undecided", "warn"] : item.flagged ? ["flagged", "bad"] : ["passed", "good"]),
    finding: detectionFinding,
    heading: "Detectors",
    extras: ({ about, value }) => about === "llm_judge" && value !== null && fixed(value),
    remarks: (item) => item.label !== null && el("div.tags", {}, item.label ? tag("labelled bad", "bad") : tag("labelled good", "good")),
    filters: {
      Flagged: (item) => item.flagged === 1,
      Passed: (item) => item.flagged === 0,
      ...(items.some((item) => item.flagged === null) && { Undecided: (item) => item.flagged === null }),
      ...(items.some((item) => item.label === 1) && { Missed: missed }),
      ...(items.some((item) => item.label === 0) && { "False alarms": falseAlarm }),
    },
    choices: {
      Detector: (item) => flags(item).map((detection) => detection.name),
      Finding: (item) => item.scores.flatMap((detection) => {
        const [found] = detectionFinding(detection);
        return [found, ...(found === "passed" && item.label === 1 ? ["missed"] : [])].map((word) => `${detection.name}: ${word}`);
      }),
    },
    sorts: {
      "Worth a look first": (item) => [missed(item) || falseAlarm(item), flags(item).length > 0, hasError(item), true].indexOf(true),
      "Highest score first": (item) => -Math.max(0, ...item.scores.map((detection) => detection.value)),
    },
    tags: (item) => [
      scoresTag(flags(item), "detectors", "tie"),
      hasError(item) && tag("error", "warn"),
      missed(item) && tag("missed", "bad"),
      falseAlarm(item) && tag("false alarm", "bad"),
    ],
  });
}

// A user's own record has fields, and may have scores. Each field is shown as a score with no value.
function recordView({ items }) {
  for (const item of items) {
    const asScore = ([name, text]) => (text.length <= LONGEST_TAG ? { name, text, reason: "" } : { name, reason: text });
    const withText = (score) => ({ ...score, text: score.value === null ? score.status.replace("ok", "n/a") : brief(score.value) });
    item.scores = [...item.scores.map(withText), ...Object.entries(item.fields).map(asScore)];
  }
  return responseView({
    outcome: (item) => (hasError(item) ? ["failed", "warn"] : ["scored", "tie"]),
    finding: ({ text, passed }) => text && [text, { true: "good", false: "bad" }[passed] ?? "series-1"],
    heading: "Result",
    tags: (item) => item.scores.filter(({ text }) => text).slice(0, 2).map(({ name, text }) => tag(`${name}: ${text}`, "series-1")),
  });
}
