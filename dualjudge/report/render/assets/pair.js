// A pair in the list: its summary line, its filters and sort orders, and how a person labels it.

const COLOURS = { A: "a", B: "b", tie: "tie" };
const SIDES = ["A", "B"];

// The system on a side, or the side's own letter in a run with no systems.
const nameOf = (pair, side) => pair.systems?.[SIDES.indexOf(side)] ?? side;
const responseTitle = (pair, side) => `Response ${side}${pair.systems ? ` (${nameOf(pair, side)})` : ""}`;
const outcomeOf = (pair, side) => (side === "tie" ? "tie" : `${nameOf(pair, side)} wins`);

function makeView(listing, changedWeights) {
  const { main, items } = listing;
  const weights = new Weights(listing.arms, changedWeights);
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
  function needForALook(pair) {
    const group = [wrong(pair), regressed(pair), pair.error, flipped(pair), split(pair), !pair.identical, true].findIndex(Boolean);
    return 3 * group + (group < 2 ? -1 : 1) * Math.abs(margin(pair));
  }

  return {
    controls: () => whatIf(listing, weights),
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
      Stage: (pair) => pair.stage?.replace("_", " "),
      Winner: (pair) => (pair.error ? null : nameOf(pair, pair.correction ?? winner(pair))),
    },
    sorts: {
      "Worth a look first": needForALook,
      "Smallest margin first": (pair) => (pair.error ? 2 : Math.abs(margin(pair))),
      "Largest margin first": (pair) => (pair.error ? 2 : -Math.abs(margin(pair))),
    },
    texts: (pair) => [
      pair.error,
      pair.systems,
      pair.note,
      pair.responses,
      pair.rubric?.criteria.map((c) => c.name),
      pair.orders.map((order) => [order.direct?.[2], order.said.map((said) => said[2])]),
    ],
    about: (pair) => pair.systems?.join(" vs "),
    verdict(pair) {
      const side = pair.correction ?? (!pair.error && winner(pair));
      return side ? tag(outcomeOf(pair, side), `solid.${COLOURS[side]}`) : tag("failed", "warn");
    },
    tags: (pair) => [
      pair.correction && tag("corrected", "series-1"),
      changed(pair) && tag("changed", "series-1"),
      pair.decidedBy && tag("must-pass", "series-1"),
      pair.identical && tag("identical", "tie"),
      flipped(pair) && tag(isPanel ? "a judge flips" : "flips", "warn"),
      split(pair) && tag("arms disagree", "tie"),
      wrong(pair) ? tag(`wrong: label ${nameOf(pair, pair.label)}`, "bad") : pair.label && !pair.error && tag("right", "good"),
      !pair.error && el("small", {}, `margin ${fixed(Math.abs(margin(pair)))}`),
    ],
    inside: (pair) => [
      pair.error && el("p.warning", {}, `This pair has no verdict. ${pair.error}`),
      pair.correction && el("p.warning", {}, `A person corrected this verdict to: ${outcomeOf(pair, pair.correction)}. The judge's own is below.`),
      pair.note && titled("A person's note", textBox(pair.note, "A person's note")),
      pair.rawReply && titled("The judge's reply", textBox(pair.rawReply, "The judge's reply")),
      !pair.error && howDecided(pair, winnerOf(pair.margins[main])),
      pairTexts(pair),
      pair.rubric && criteria(pair, listing, weights),
      pair.orders.some((order) => order.direct) && directScores(pair, listing),
      !pair.error && live("div", () => fusion(pair, listing, weights)),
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

function howDecided(pair, winner) {
  const [decision, reason] = [decisionText(pair, winner), !pair.identical && pair.reason];
  return (decision || reason) && el(`div.decided.${COLOURS[winner]}`, {},
    decision && el("div", {}, decision),
    reason && el("div", {}, el("b", {}, "The judge's main reason. "), el("bdi", { dir: directionOf(reason) }, withSides(pair, { first: pair.reasonSwapped ? "B" : "A" }, reason))));
}

const questionBox = (pair) => titled("Question", textBox(pair.question, "Question"));
const referenceBox = ({ reference }) =>
  reference && titled(reference.solved ? "The judge's own answer" : "Reference", textBox(reference.text, "Reference"));

function pairTexts(pair) {
  if (!pair.question) return el("p.about", {}, "The data does not hold this pair's text.");
  const box = (side, i) =>
    el(`div.side.${COLOURS[side]}`, {},
      el("h3", {},
        `${responseTitle(pair, side)} `,
        el("small", {}, counted(pair.lengths[i], "character")),
        pair.label === side && tag("labelled better", "good")),
      textBox(pair.responses[i], `Response ${side}`));
  return [questionBox(pair), referenceBox(pair), el("div.sides", {}, SIDES.map(box))];
}

const TIE_OPTION = { key: "t", text: "Tie", label: "tie" };

const pairReview = {
  shown: nameOf,
  options: (pair) => [
    ...SIDES.map((side) => ({ key: side.toLowerCase(), text: `${nameOf(pair, side)} is better`, label: side })),
    TIE_OPTION,
  ],
  // The responses are numbered, since the first one here may be either of the run's sides.
  blind(pair, swapped) {
    const sides = swapped ? SIDES.toReversed() : SIDES;
    const box = (side, i) => titled(`Response ${i + 1}`, textBox(pair.responses[SIDES.indexOf(side)], `Response ${i + 1}`));
    return {
      body: [questionBox(pair), !pair.reference?.solved && referenceBox(pair), el("div.sides", {}, sides.map(box))],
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
    ...order.said.map(([, , reason], i) => reason && `${pair.rubric.criteria[i].name}: ${reason}`),
    order.direct?.[2] && `Overall: ${order.direct[2]}`,
  ];
  return [
    ["Verdict", [verdict, !pair.error && decisionText(pair, winnerOf(margin)), pair.reason].filter(Boolean).join("\n")],
    pair.correction && ["Corrected by a person", outcomeOf(pair, pair.correction)],
    ["A person's note", pair.note],
    pair.label && ["Label", outcomeOf(pair, pair.label)],
    ["Question", pair.question],
    ...SIDES.map((side, i) => [responseTitle(pair, side), pair.responses[i]]),
    ...pair.orders.map((order) => [`The judge's reasons. ${orderText(pair, order)}`, reasons(order).filter(Boolean).join("\n")]),
  ];
}
