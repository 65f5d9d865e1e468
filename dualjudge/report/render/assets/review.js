// Reviewing: labelling items in the list ("picked"), or blind in a random order ("random").
// A view's `review` has:
//   options(item)         the labels that a person can give in the list, or else
//   rubric(item, listing) the criteria to mark, and the range of a score. See marking.js for both.
//   blind(item, swapped)  {body, options} for the queue. The body ends in the responses, and has
//                         nothing that shows the judge's result.
//   shown(item, label)    a label in a word or two
//   measures(item)        optional: whether a random label on it would count

const formOf = (item, { review }, listing) => ({ options: review.options?.(item), ...review.rubric?.(item, listing) });

// There is no way to skip: labels on only the easy items would flatter the judge.
function reviewQueue({ name, how, entries, about }, listing, view, labels, address, nextStep) {
  const inData = new Set(listing.labelledInData);
  // The data's labels are passed over, unless nothing else is left or another person starts afresh.
  const isAllInData = entries.every(([index]) => inData.has(listing.items[index].id));
  const isSecondOpinion = () => isAllInData || (labels.people.length > 1 && !labels.person.file);
  function isDone([index]) {
    const item = listing.items[index];
    if (how === "random" && inData.has(item.id) && !isSecondOpinion()) return true;
    return labels.labelled(item).length > 0 && isLabelled(item, formOf(item, view, listing), labels, how);
  }
  const firstOpen = () => [...entries.map(isDone), false].indexOf(false);
  // The close event comes a frame after Esc, and a reload before then would open the queue again.
  const oncancel = () => address.set({ review: null });
  const dialog = el("dialog.queue", { "aria-label": "Review queue", onkeydown, oncancel, onclose });
  let [place, current] = [0, null];

  function go(to) {
    place = Math.max(0, Math.min(to, firstOpen()));
    const [index, swapped] = entries[place] ?? [];
    const item = listing.items[index];
    const form = item && { ...formOf(item, view, listing), ...view.review.blind(item, swapped) };
    const isNew = place === firstOpen();
    current = form && marking(item, form, labels, how, () => go(isNew ? firstOpen() : place + 1));
    const move = (text, step, possible) =>
      el("button", { type: "button", onclick: () => go(place + step), ...(!possible && { disabled: "" }) }, text);
    const heading = el("h2", { tabindex: -1 }, form ? `${capitalised(listing.unit)} ${count(place + 1)} of ${count(entries.length)}` : "The queue is finished");
    const texts = form && form.body.flat(Infinity).filter(Boolean);
    fill(dialog,
      el("div.controls", {}, heading, move("← Back", -1, place > 0), move("Next →", 1, !isNew),
        el("button", { type: "button", onclick: () => dialog.close() }, "Done", el("span.keys", {}, " (Esc)"))),
      el("p.about", {}, about),
      form
        ? el(form.criteria?.length ? "div.panes.with-rubric" : "div.panes", {},
            texts.length > 1 && el("div.asked", {}, texts.slice(0, -1)), el("div.answered", {}, texts.at(-1)), current.element)
        : el("div", {}, nextStep()));
    dialog.querySelector(".criterion[aria-current=true]")?.scrollIntoView({ block: "nearest" });
    heading.focus({ preventScroll: true });
  }

  function onkeydown(event) {
    const step = !event.target.matches("input") && { arrowleft: -1, arrowright: 1 }[shortcut(event)];
    if (step) go(place + step);
    else if (current) current.press(event);
  }

  function onclose() {
    if (!dialog.open && address.get("review") === name) address.set({ review: null });
  }

  function follow() {
    if (address.get("review") !== name) return dialog.close();
    if (!dialog.open) dialog.showModal();
    go(firstOpen());
  }

  document.body.append(dialog);
  address.watch(follow);
  return () => {
    address.set({ review: name });
    follow();
  };
}

// Its buttons stay the same elements, so that they keep the focus while labels change.
function nextStep(listing, view, labels) {
  const byId = new Map(listing.items.map((item) => [item.id, item]));
  // Blind marks give a response its score, and so count as a label, only once every criterion has one.
  const isWhole = ({ id, how }) => how === "picked" || !byId.has(id) || isLabelled(byId.get(id), formOf(byId.get(id), view, listing), labels, how);
  const command = () => `${listing.command} ${labels.person.setting}`.trim();
  const clear = () => confirm("Delete your labels and notes in this browser? Those that the run has stay.") && labels.clear();
  const steps = el("div.next-step", {},
    el("div.controls", {},
      el("button", { type: "button", onclick: () => labels.download() }, live("span", () => `Download ${labels.person.download}`)),
      el("button", { type: "button", onclick: clear }, "Delete my labels")),
    el("p.about", {},
      `Put the file, under that name, in the folder where you ran DualJudge, and ${listing.command ? "run this" : "add this to the run's command"}. `,
      // A command with no new label is an ordinary one, which tries again what failed.
      live("span", () => labels.unsent().length > 0 && `It judges no ${listing.unit} again.`)),
    el("div.controls", {}, live("code.command", command), copyButton("Copy command", command)));
  const insist = el("button", { type: "button", onclick: () => labels.insist() }, "Use this browser's");
  const status = live("p.about", () => {
    const { random = [], picked = [], partly = [] } = Object.groupBy(labels.labelled(), (row) => (!row.criterion || isWhole(row) ? row.how : "partly"));
    const [unsent, overruled] = [labelsAmong(labels.unsent()), labelsAmong(labels.overruled())];
    steps.hidden = !labels.rows().length;
    return [
      !steps.hidden && `Your labels: ${count(labelsAmong(random))} random, ${count(labelsAmong(picked))} picked. `,
      partly.length > 0 && `Partly marked, and so with no score yet: ${count(labelsAmong(partly))}. `,
      !labels.kept && el("b", {}, "Labels can't be kept here. Open report.html itself in a browser, or download them before you leave. "),
      unsent > 0 && `Not yet in the run: ${count(unsent)}. `,
      overruled > 0 && [
        el("b", {}, `This browser differs from ${labels.person.file} on ${counted(overruled, "label")}, and the file's count. `),
        "If the file is not yours, label as another person. ", insist],
    ];
  }, { role: "status" });
  return [status, steps];
}

function personChooser(labels) {
  const { people } = labels;
  if (people.length < 2) return null;
  const areTheirs = (changes) =>
    confirm(`Hand the ${counted(changes, "label")} in this browser to “${select.value}”? Cancel leaves them with the last person.`);
  const onchange = () => labels.continueAs(people[select.selectedIndex], areTheirs);
  const select = el("select", { onchange }, people.map(({ file }) => el("option", {}, file || "another person, from the start")));
  const follow = live("span", () => void (select.selectedIndex = people.indexOf(labels.person)));
  return el("label.person", {}, "Label as ", select, follow);
}

function reviewer(listing, view, address) {
  const { unit, items, queue, doubtful = [] } = listing;
  const labels = new Labels(listing, redraw);
  const opener = (kind) => reviewQueue(kind, listing, view, labels, address, () => nextStep(listing, view, labels));
  const random = opener({
    name: "queue",
    how: "random",
    entries: queue.filter(([index]) => view.review.measures?.(items[index]) ?? true),
    about: "The order is random, and the judge's result is hidden. Stop whenever you like.",
  });
  const leastSure = doubtful.length > 0 && opener({
    name: "doubtful",
    how: "picked",
    entries: doubtful,
    about: listing.aboutDoubtful ?? "The panel is least sure of these. Your labels help its fit, and measure no accuracy.",
  });

  function ownTag(item) {
    const { label } = [labels.get(item, "picked"), labels.get(item, "random")].find((row) => row.label) ?? {};
    return labels.labelled(item).length > 0 && tag(`you: ${label ? view.review.shown(item, label) : "marked"}`, "series-1");
  }

  return {
    element: el("div.review", {},
      el("div.controls", {},
        el("button.primary", { type: "button", onclick: random }, "Open the review queue"),
        leastSure && el("button", { type: "button", onclick: leastSure }, `Label the ${count(doubtful.length)} least sure`),
        el("small", {}, `The queue shows random ${unit}s with the result hidden, so your labels there measure the judge. A label that you give in the list below corrects only its ${unit}.`)),
      personChooser(labels),
      nextStep(listing, view, labels)),
    filters: {
      ...(items.some((item) => item.needs_person) && { "Needs a person": (item) => item.needs_person }),
      "My labels": (item) => labels.labelled(item).length > 0,
    },
    choices: { Disagreement: (item) => item.disagreements },
    tag: ownTag,
    markingInList: (item) => marking(item, formOf(item, view, listing), labels, "picked"),
  };
}
