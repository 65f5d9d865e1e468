// Why a pair got its verdict: the criteria, the direct scores, and each arm's margin.

const marginText = (margin, places = 2) =>
  winnerOf(margin) === "tie" ? "even" : `${winnerOf(margin)} ${Math.abs(margin).toFixed(places)}`;

// A bar from the middle, toward A on the left or B on the right. It fills its half at `full`.
function pull(margin, full) {
  const side = margin > 0 ? "right" : "left";
  const bar = el("i", { style: `${side}: 50%; width: ${(50 * Math.abs(margin)) / full}%` });
  return el(`div.pull.${COLOURS[winnerOf(margin)]}`, {},
    el("div.beam", {}, bar),
    el("b", {}, marginText(margin, 3)));
}

function heads(pair, first, second, third) {
  const end = (side) => (pair.systems ? `${side} (${nameOf(pair, side)})` : side);
  const ends = el("span.ends", {}, el("bdi", {}, `← ${end("A")}`), third, el("bdi", {}, `${end("B")} →`));
  return el("div.weighed.heads", {}, el("span", {}, first), el("span", {}, second), el("div.pull", {}, ends));
}

// The judge calls whichever response it sees first "A".
const meant = (order, letter) => (order.first === "A" ? letter : SIDES.find((side) => side !== letter));
const orderText = (pair, order) =>
  order.first === "A"
    ? "A shown first"
    : `Swapped: the judge's “A” is ${responseTitle(pair, "B")}, and its “B” is ${responseTitle(pair, "A")}`;

// The judge's words stay as they are, with a note after each "Response A" on which one it means.
// A bare "A" gets none, since it may be an article or an option in the question.
function withSides(pair, order, reason) {
  const noted = (part, i) => {
    if (i % 2 === 0) return withInlineCode(part);
    const side = meant(order, part.at(-1).toUpperCase());
    return [part, el(`bdi.means.${COLOURS[side]}`, {}, ` [= ${pair.systems ? nameOf(pair, side) : `our ${side}`}]`)];
  };
  return order.first === "B" || pair.systems ? reason.split(/\b((?:[Rr]esponse|RESPONSE)[ _]?[AB]|response_[ab])\b/).map(noted) : withInlineCode(reason);
}

const said = (pair, order, scores, reason) =>
  el("div.said", {}, el("small", {}, orderText(pair, order)), el("small", {}, scores), el("div", { dir: directionOf(reason) }, withSides(pair, order, reason)));

function criteria(pair, listing, weights) {
  const { rubric } = pair;
  const [kind, column] = listing.arms.includes("crisp") && !listing.arms.includes("fuzzy") ? ["crisp", 0] : ["fuzzy", 1];
  const pulls = () =>
    weights.of(rubric)[kind].map((w, i) => w * mean(rubric.criteria[i].leads.map((lead) => lead[column])));
  const adjustable = listing.reweighable && !pair.error && !pair.decidedBy;
  const reasons = (i) =>
    pair.orders.filter((order) => order.said.length).map((order) => {
      const [score, confidence, reason] = order.said[i];
      const lead = rubric.criteria[i].leads[pair.orders.indexOf(order)]?.[0];
      const favoured = lead === undefined ? "" : winnerOf(lead) === "tie" ? "Even: " : `Favours ${nameOf(pair, winnerOf(lead))}: `;
      return said(pair, order, `${favoured}${brief(score)} on ${listing.scales.comparison}, ${percent(confidence, 0)} sure`, reason);
    });
  const row = ({ name, description, weight, mustPass }, i) =>
    el("div.weighed", {},
      el("div", {}, el("b", { dir: "auto" }, name), mustPass && [" ", tag("must-pass", "series-1")], el("small", { dir: "auto" }, description)),
      el("div", {},
        adjustable ? weightSlider(weights, rubric, i) : el("b", {}, percent(weight, 0)),
        kind === "fuzzy" && live("small", () => `fuzzy: ${percent(weights.of(rubric).fuzzy[i], 0)}`)),
      live("div", () => !pair.error && pull(pulls()[i], Math.max(0.1, ...pulls().map(Math.abs)))),
      el("div.sides", {}, reasons(i)));
  const about = [
    `A criterion's contribution is its ${kind} weight times the better response's lead on it.`,
    listing.arms.includes(kind) && !pair.decidedBy && `They add up to the ${kind} margin.`,
    "A high score favours the response shown first.",
    rubric.category !== null && `These are the weights of ${served(rubric.category, listing)}.`,
    rubric.edits > 0 && `The judge's weighing was repaired with ${counted(rubric.edits, "edit")}.`,
    !rubric.consistent && "It stayed inconsistent.",
  ];
  const overall = () => {
    const { measure, pairs, rows } = standings(listing, weights);
    const own = rows.filter((row) => row.main ?? pair.systems?.includes(row.name));
    const rates = own.map(({ name, before, now }) => `${name} ${before} as judged, ${now} now`);
    return own.length > 0 && `On ${counted(pairs, "listed pair")}, ${measure}: ${rates.join("; ")}.`;
  };
  return titled("Criteria",
    el("p.about", {}, about.filter(Boolean).join(" ")),
    heads(pair, "criterion", "weight", "contribution"),
    rubric.criteria.map(row),
    adjustable && live("small", overall));
}

function directScores(pair, listing) {
  const scored = (order) => {
    const [first, second, reason] = order.direct;
    const [a, b] = order.first === "A" ? [first, second] : [second, first];
    return said(pair, order, `${nameOf(pair, "A")} scored ${brief(a)} and ${nameOf(pair, "B")} ${brief(b)}, on ${listing.scales.scoring}`, reason);
  };
  return titled("Direct scores", el("div.weighed", {}, el("div.sides", {}, pair.orders.filter((o) => o.direct).map(scored))));
}

function fusion(pair, listing, weights) {
  const { all, orders } = weights.margins(pair);
  const full = Math.max(0.25, ...all.map(Math.abs));
  const row = (name, arm) => {
    const each = orders.map((order, n) => order[arm] !== null && `${pair.orders[n].first} first: ${marginText(order[arm])}`);
    return el("div.weighed.slim", {},
      el(arm === listing.main ? "b" : "span", {}, name),
      el("small", {}, each.filter(Boolean).join(" · ")),
      all[arm] === null ? el("small", {}, "no verdict") : pull(all[arm], full));
  };
  const alpha = pair.rubric?.alpha;
  const measured = pair.rubric?.cr?.toFixed(3);
  const cr = measured ? `The judge's consistency ratio (CR) is ${measured}` : "A criteria file with no CR counts as consistent";
  const about =
    pair.probability !== null
      ? `The panel gives A a ${percent(pair.probability, 0)} chance of being better.`
      : alpha !== undefined && !pair.decidedBy &&
        `${cr}, so dual is ${percent(alpha, 0)} fuzzy and ${percent(1 - alpha, 0)} direct.`;
  return titled("Verdict", about && el("p.about", {}, about), heads(pair, "arm", "in each order", "margin"), listing.arms.map(row));
}
