// The view of a pair: its row, its filters, why it got its verdict, and how a person labels it.

const COLOURS = { A: "a", B: "b", tie: "tie" };
const hasSystem = (pair, side) => pair.systems && side !== "tie";
const colourOf = (pair, side) => (hasSystem(pair, side) ? systemOf(nameOf(pair, side)).colour : COLOURS[side]);
const shortName = (pair, side) => (hasSystem(pair, side) ? systemOf(nameOf(pair, side)).short : side);
const responseTitle = (pair, side) => (pair.systems ? nameOf(pair, side) : `Response ${side}`);
const outcomeOf = (pair, side, name = nameOf) => (side === "tie" ? "tie" : `${name(pair, side)} wins`);

function pairView(listing, changedWeights) {
  const { main, items } = listing;
  const weights = new PairWeights(listing, changedWeights);
  const margin = (pair) => weights.margins(pair).all[main];
  const winner = (pair) => winnerOf(margin(pair));
  const differ = (margins) => new Set(margins.filter((m) => m !== null).map(winnerOf)).size > 1;
  const scored = (test) => (pair) => !pair.error && test(pair);

  const wrong = scored((pair) => pair.label && winner(pair) !== pair.label);
  const regressed = scored((pair) => pair.systems && nameOf(pair, pair.correction ?? winner(pair)) === listing.baseline);
  // A panel of judges is never asked in an order of its own, so there any judge's flip counts.
  const isPanel = items.every((pair) => pair.orders.every((order) => order.margins[main] === null)) && items.some((pair) => !pair.error);
  const flippable = isPanel ? [...listing.arms.keys()] : [main];
  const flipped = scored((pair) => flippable.some((arm) => differ(weights.margins(pair).orders.map((order) => order[arm]))));
  const split = scored((pair) => differ(weights.margins(pair).all));
  const changed = scored((pair) => winner(pair) !== winnerOf(pair.margins[main]));

  // Mistakes and regressions, the clearest first. Then failures, flips and the rest, the closest first.
  function priority(pair) {
    const group = [wrong(pair), regressed(pair), pair.error, flipped(pair), split(pair), !pair.identical, true].findIndex(Boolean);
    return 3 * group + (group < 2 ? -1 : 1) * Math.abs(margin(pair));
  }

  return {
    weights,
    controls: () => pairWhatIf(listing, weights),
    filters: {
      ...(items.some((pair) => pair.label) && { Wrong: wrong }),
      ...(listing.baseline && { Regressions: regressed }),
      Failed: (pair) => pair.error,
      ...(items.some((pair) => pair.orders.length > 1) && { [isPanel ? "A judge flipped by order" : "Flipped by order"]: flipped }),
      ...(listing.arms.length > 1 && { "Arms disagree": split }),
      ...(listing.reweighable && { "Changed by the weights": changed }),
    },
    choices: {
      System: (pair) => pair.systems,
      Against: (pair) => pair.systems,
      "Lost on": byCriterion((pair) => pair.lostOn),
      Breach: byCriterion((pair) => pair.breaches),
      Stage: (pair) => pair.stage?.replace("_", " "),
      Winner: (pair) => (pair.error && !pair.correction ? null : nameOf(pair, pair.correction ?? winner(pair))),
    },
    sorts: {
      "Worth a look first": priority,
      "Smallest margin first": (pair) => (pair.error ? 2 : Math.abs(margin(pair))),
      "Largest margin first": (pair) => (pair.error ? 2 : -Math.abs(margin(pair))),
    },
    title: (pair) => pair.title,
    texts: (pair) => [
      plainText(pair.question),
      pair.error,
      pair.systems,
      pair.human_note,
      pair.responses.map(plainText),
      pair.rubric?.criteria.map((c) => c.name),
      pair.orders.map((order) => [order.direct?.[2], order.comparisons.map(([, , reason]) => reason)]),
    ],
    about: (pair) => pair.systems?.map((name) => systemOf(name).short).join(" vs "),
    verdict(pair) {
      const side = pair.correction ?? (!pair.error && winner(pair));
      return side ? tag(outcomeOf(pair, side, shortName), `solid.${colourOf(pair, side)}`) : tag("failed", "warn");
    },
    tags: (pair) => [
      pair.correction && tag("corrected", "series-1"),
      changed(pair) && tag("changed", "series-1"),
      pair.decidedBy && tag("must-pass", "series-1"),
      pair.identical && tag("identical", "tie"),
      flipped(pair) && tag(isPanel ? "a judge flips" : "flips", "warn"),
      split(pair) && tag("arms disagree", "tie"),
      wrong(pair) ? tag(`wrong: label ${shortName(pair, pair.label)}`, "bad") : pair.label && !pair.error && tag("right", "good"),
      !pair.error && el("small", {}, `margin ${fixed(Math.abs(margin(pair)))}`),
    ],
    inside: (pair) => [
      pair.error && el("p.warning", {}, `This pair has no verdict. ${pair.error}`),
      pair.correction && el("p.warning", {}, `A person corrected this verdict to: ${outcomeOf(pair, pair.correction)}. The judge's own is below.`),
      pair.human_note && titled("A person's note", textBox(pair.human_note, "A person's note")),
      pair.rawReply && titled("The judge's reply", textBox(pair.rawReply, "The judge's reply")),
      !pair.error && howDecided(pair, winnerOf(pair.margins[main]), () => !weights.untouched && winner(pair)),
      pairTexts(pair),
      pair.rubric && criteriaTable(pair, listing, weights),
      pair.orders.some((order) => order.direct) && directScores(pair, listing),
      !pair.error && live("div", () => armsTable(pair, listing, weights)),
    ],
    markdown: (pair) => pairMarkdown(pair, listing),
    review: items.every((pair) => pair.question) ? pairReview : null,
  };
}

const STAGES = {
  one_order: "The cascade stopped after direct scores in one order, whose margin was clear.",
  both_orders: "The cascade stopped after direct scores in both orders, whose mean margin was clear.",
  full: "The cascade ran the whole method, since the direct scores were close.",
  audited: "The cascade ran the whole method, since this pair was drawn at random for its audit.",
};

function decisionText(pair, winner) {
  return [
    pair.identical && "The responses are identical, so they tie and the judge was not asked.",
    pair.decidedBy &&
      `${outcomeOf(pair, winner)} because both orders found it clearly better on the must-pass criterion “${pair.decidedBy}”. ` +
      "The other criteria and the weights can't change that.",
    pair.stage && STAGES[pair.stage === "full" && pair.audited ? "audited" : pair.stage],
    pair.escalatedTo && `It was judged by the stronger model ${pair.escalatedTo}.`,
  ].filter(Boolean).join(" ");
}

// `reweighed()` is the winner by the sliders, if any has moved. The judge's reason is for its own verdict.
function howDecided(pair, winner, reweighed) {
  const [decision, reason] = [decisionText(pair, winner), !pair.identical && pair.reason];
  const order = { first: pair.reasonSwapped ? "B" : "A" };
  return (decision || reason) && el(`div.decided.${colourOf(pair, winner)}`, {},
    live("div", () => ![false, winner].includes(reweighed()) &&
      [tag("as judged", "warn"), ` This is the reason for “${outcomeOf(pair, winner)}”. Your weights give “${outcomeOf(pair, reweighed())}”.`]),
    decision && el("div", {}, decision),
    reason && el("div", {}, el("b", {}, "The judge's main reason. "), el("bdi", { dir: directionOf(reason) }, withSides(pair, order, reason))),
    reason && pair.systems && el("small", {}, orderText(pair, order)));
}

const questionBox = (pair) => titled("Question", textBox(pair.question, "Question", { endsInView: true }));
const referenceBox = ({ reference }) =>
  reference && titled(reference.solved ? "The judge's own answer" : "Reference", textBox(reference.text, "Reference"));

// The cells that the rubric showed the judge: those of the question, and those of one response.
const columnBox = (name, text) => titled(name, textBox(text, name));
const sharedColumns = (pair) => (pair.columns ?? []).map(([name, text]) => columnBox(name, text));
const ownColumns = (pair, side) =>
  (pair.ownColumns ?? []).map(([name, ...texts]) => columnBox(name, texts[SIDES.indexOf(side)]));

function pairTexts(pair) {
  if (!pair.question) return el("p.about", {}, "The data does not hold this pair's text.");
  const box = (side, i) =>
    el(`div.side.${colourOf(pair, side)}`, {},
      el("h3", {},
        el("bdi.system", {}, responseTitle(pair, side)), " ",
        el("small", {}, counted(pair.lengths[i], "character")),
        pair.label === side && tag("labelled better", "good")),
      textBox(pair.responses[i], responseTitle(pair, side)),
      ownColumns(pair, side));
  return [questionBox(pair), ...sharedColumns(pair), referenceBox(pair), el("div.sides", {}, SIDES.map(box))];
}

const TIE_OPTION = { key: "t", text: "Tie", label: "tie" };

const pairReview = {
  shown: nameOf,
  options: (pair) => [
    ...SIDES.map((side) => ({ key: side.toLowerCase(), text: `${shortName(pair, side)} is better`, label: side })),
    TIE_OPTION,
  ],
  // The responses are numbered, since the first one here may be either of the run's sides.
  blind(pair, swapped) {
    const sides = swapped ? SIDES.toReversed() : SIDES;
    const box = (side, i) =>
      el("div", {},
        titled(`Response ${i + 1}`, textBox(pair.responses[SIDES.indexOf(side)], `Response ${i + 1}`)),
        ownColumns(pair, side));
    return {
      body: [questionBox(pair), ...sharedColumns(pair), !pair.reference?.solved && referenceBox(pair), el("div.sides", {}, sides.map(box))],
      options: [...sides.map((side, i) => ({ key: String(i + 1), text: `Response ${i + 1} is better`, label: side })), TIE_OPTION],
    };
  },
};

// The verdict as it was judged, whatever the sliders say.
function pairMarkdown(pair, { main, arms }) {
  const margin = pair.margins[main];
  const verdict = pair.error
    ? `None. ${pair.error}`
    : `${outcomeOf(pair, winnerOf(margin))}, by a ${arms[main]} margin of ${Math.abs(margin).toFixed(2)}.`;
  const reasons = (order) => [
    ...order.comparisons.map(([, , reason], i) => reason && `${pair.rubric.criteria[i].name}: ${reason}`),
    order.direct?.[2] && `Overall: ${order.direct[2]}`,
  ];
  return [
    ["Verdict", [verdict, !pair.error && decisionText(pair, winnerOf(margin)), pair.reason].filter(Boolean).join("\n")],
    pair.correction && ["Corrected by a person", outcomeOf(pair, pair.correction)],
    ["A person's note", pair.human_note],
    pair.label && ["Label", outcomeOf(pair, pair.label)],
    ["Question", plainText(pair.question)],
    ...SIDES.map((side, i) => [responseTitle(pair, side), plainText(pair.responses[i])]),
    ...pair.orders.map((order) => [`The judge's reasons. ${orderText(pair, order)}`, reasons(order).filter(Boolean).join("\n")]),
  ];
}

const marginText = (pair, margin, places = 2) =>
  winnerOf(margin) === "tie" ? "even" : `${shortName(pair, winnerOf(margin))} ${Math.abs(margin).toFixed(places)}`;

// A bar from the middle, toward A on the left or B on the right. It fills its half at `full`.
function marginBar(pair, margin, full) {
  const side = margin > 0 ? "right" : "left";
  const bar = el("i", { style: `${side}: 50%; width: ${(50 * Math.abs(margin)) / full}%` });
  return el(`div.pull.${colourOf(pair, winnerOf(margin))}`, {},
    el("div.beam", {}, bar),
    // The table's head names each side in its colour, and a system's name would not fit here.
    el("b", { title: marginText(pair, margin, 3) }, pair.systems && winnerOf(margin) !== "tie" ? Math.abs(margin).toFixed(3) : marginText(pair, margin, 3)));
}

function tableHead(pair, first, second, third) {
  const end = (side, text) => el(`bdi.system.${colourOf(pair, side)}`, {}, text);
  const ends = el("span.ends", {}, end("A", `← ${shortName(pair, "A")}`), third, end("B", `${shortName(pair, "B")} →`));
  return el("div.weighed.heads", {}, el("span", {}, first), el("span", {}, second), el("div.pull", {}, ends));
}

// The judge calls whichever response it sees first "A".
const sideMeant = (order, letter) => (order.first === "A" ? letter : SIDES.find((side) => side !== letter));
function orderText(pair, order) {
  const [first, second] = SIDES.map((letter) => shortName(pair, sideMeant(order, letter)));
  if (pair.systems) return `${first} shown first: to the judge it is “A”, and ${second} is “B”`;
  return order.first === "A" ? "A shown first" : "Swapped: the judge's “A” is Response B, and its “B” is Response A";
}

// "Response A" in the judge's words becomes its system's name, or else gets a note on which side it means.
// A bare "A" stays, since it may be an article or an option in the question.
function withSides(pair, order, reason) {
  const noted = (part, i) => {
    if (i % 2 === 0) return withInlineCode(part);
    const side = sideMeant(order, part.at(-1).toUpperCase());
    if (pair.systems) return systemName(nameOf(pair, side), `The judge wrote “${part}”`);
    return [part, el(`bdi.means.${COLOURS[side]}`, {}, ` [= our ${side}]`)];
  };
  return order.first === "B" || pair.systems ? reason.split(/\b((?:[Rr]esponse|RESPONSE)[ _]?[AB]|response_[ab])\b/).map(noted) : withInlineCode(reason);
}

const orderReason = (pair, order, scores, reason) =>
  el("div.said", {}, el("small", {}, orderText(pair, order)), el("small", {}, scores), el("div", { dir: directionOf(reason) }, withSides(pair, order, reason)));

function criteriaTable(pair, listing, weights) {
  const { rubric } = pair;
  const kind = listing.arms.includes("crisp") && !listing.arms.includes("fuzzy") ? "crisp" : "fuzzy";
  const contributions = () =>
    weights.of(rubric)[kind].map((w, i) => w * mean(rubric.criteria[i].margins.map((margin) => margin[kind])));
  const adjustable = listing.reweighable && !pair.error && !pair.decidedBy;
  const reasons = (i) =>
    pair.orders.filter((order) => order.comparisons.length).map((order) => {
      const [score, confidence, reason] = order.comparisons[i];
      const lead = rubric.criteria[i].margins[pair.orders.indexOf(order)]?.crisp;
      const favoured = lead === undefined ? "" : winnerOf(lead) === "tie" ? "Even: " : `Favours ${shortName(pair, winnerOf(lead))}: `;
      return orderReason(pair, order, `${favoured}${brief(score)} on ${listing.scales.comparison}, ${percent(confidence, 0)} sure`, reason);
    });
  const row = ({ name, description, weight, mustPass }, i) =>
    el("div.weighed", {},
      el("div", {}, el("b", { dir: "auto" }, name), mustPass && [" ", tag("must-pass", "series-1")], el("small", { dir: "auto" }, inWords(description, [...(pair.columns ?? []), ...(pair.ownColumns ?? [])]))),
      el("div", {},
        adjustable ? weightSlider(weights, rubric, i) : el("b", {}, percent(weight, 0)),
        kind === "fuzzy" && live("small", () => `fuzzy: ${percent(weights.of(rubric).fuzzy[i], 0)}`)),
      live("div", () => !pair.error && marginBar(pair, contributions()[i], Math.max(0.1, ...contributions().map(Math.abs)))),
      el("div.sides", {}, reasons(i)));
  const about = [
    `A criterion's contribution is its ${kind} weight times the better response's lead on it.`,
    listing.arms.includes(kind) && !pair.decidedBy && `They add up to the ${kind} margin.`,
    "A high score favours the response shown first.",
    rubric.category !== null && `These are the weights of ${servedBy(rubric.category, listing)}.`,
    rubric.edits > 0 && `The judge's weighing was repaired with ${counted(rubric.edits, "edit")}.`,
    !rubric.consistent && "It stayed inconsistent.",
  ];
  const overall = () => {
    const { measure, pairs, rows } = pairFigures(listing, weights);
    const own = rows.filter((row) => row.main ?? pair.systems?.includes(row.name));
    const rates = own.map(({ name, before, now }) => `${name} ${before} as judged, ${now} now`);
    return own.length > 0 && `On ${counted(pairs, "listed pair")}, ${measure}: ${rates.join("; ")}.`;
  };
  return titled("Criteria",
    el("p.about", {}, about.filter(Boolean).join(" ")),
    tableHead(pair, "criterion", "weight", "contribution"),
    rubric.criteria.map(row),
    adjustable && live("small", overall));
}

function directScores(pair, listing) {
  const scored = (order) => {
    const [first, second, reason] = order.direct;
    const [a, b] = order.first === "A" ? [first, second] : [second, first];
    return orderReason(pair, order, `${shortName(pair, "A")} scored ${brief(a)} and ${shortName(pair, "B")} ${brief(b)}, on ${listing.scales.scoring}`, reason);
  };
  return titled("Direct scores", el("div.weighed", {}, el("div.sides", {}, pair.orders.filter((o) => o.direct).map(scored))));
}

function armsTable(pair, listing, weights) {
  const { all, orders } = weights.margins(pair);
  const full = Math.max(0.25, ...all.map(Math.abs));
  const row = (name, arm) => {
    const each = orders.map((order, n) => order[arm] !== null && `${shortName(pair, pair.orders[n].first)} first: ${marginText(pair, order[arm])}`);
    return el("div.weighed.slim", {},
      el(arm === listing.main ? "b" : "span", {}, name),
      el("small", {}, each.filter(Boolean).join(" · ")),
      all[arm] === null ? el("small", {}, "no verdict") : marginBar(pair, all[arm], full));
  };
  const alpha = pair.rubric?.alpha;
  const measured = pair.rubric?.cr?.toFixed(3);
  const cr = measured ? `The judge's consistency ratio (CR) is ${measured}` : "A criteria file with no CR counts as consistent";
  const about =
    pair.probability !== null
      ? `The panel gives ${nameOf(pair, "A")} a ${percent(pair.probability, 0)} chance of being better.`
      : alpha !== undefined && !pair.decidedBy &&
        `${cr}, so dual is ${percent(alpha, 0)} fuzzy and ${percent(1 - alpha, 0)} direct.`;
  return titled("Verdict", about && el("p.about", {}, about), tableHead(pair, "arm", "in each order", "margin"), listing.arms.map(row));
}
