// The controls with which a person labels one item. A view says what to ask, as a form:
//   options    [{key, text, label}], the labels for the whole item
//   lowest     in place of `options`, the lowest score that can be typed. The highest is 1.
//   criteria   [{name, about, options}], each of which takes a mark
//   guidance   the rubric's own words

const DOUBLE_CLICK = { milliseconds: 500, pixels: 40 };

// The second half of a double click or tap would land on whatever the first half brought up.
// A phone's browser doesn't count taps in the event, so time and place tell.
let lastClick = null;
addEventListener("click", (event) => {
  if (!event.detail) return; // The keyboard's.
  const isDouble = lastClick && event.timeStamp - lastClick.timeStamp < DOUBLE_CLICK.milliseconds && Math.hypot(event.x - lastClick.x, event.y - lastClick.y) < DOUBLE_CLICK.pixels;
  if (isDouble && event.target.closest("button.option")) event.stopPropagation();
  else lastClick = event;
}, true);

// A key is the mark that it gives, wherever the marks are single digits.
function criterionForm({ name, description, weight, must_pass, levels }, texts) {
  const words = weight < 0 ? ["Absent", "Present"] : ["Not met", "Met"];
  const scale = levels?.length ? levels : words.map((word, score) => ({ score, description: word }));
  const areDigits = scale.every(({ score }) => /^\d$/.test(score));
  const options = scale.map(({ score, description }, i) => ({
    key: areDigits ? String(score) : "abcdefghi"[i],
    text: levels?.length ? `${score}: ${inWords(description, texts)}` : description,
    label: String(score),
  }));
  const kind = [must_pass && "must pass", weight < 0 && "a fault"].filter(Boolean).join(", ");
  return { name, kind, about: inWords(description, texts), options: [...options, { key: "x", text: "n/a", label: "n/a" }] };
}

// The `review` of graded responses. A criterion that code checks needs no mark.
function scoreReview(body) {
  function rubricOf(item, listing) {
    const rubric = item.rubric ?? listing.rubric;
    const written = item.scores.map(({ name, about, weight, mustPass }) => ({ name, description: about, weight, must_pass: mustPass }));
    const criteria = rubric?.criteria ?? written;
    const total = (sign) => sum(criteria.map(({ weight }) => Math.max(0, sign * weight)));
    return {
      lowest: total(1) ? -Math.ceil((100 * total(-1)) / total(1) - 1e-9) / 100 + 0 : 0,
      criteria: criteria.filter(({ check }) => !check).map((criterion) => criterionForm(criterion, item.texts)),
      guidance: inWords(rubric?.guidance, item.texts),
    };
  }
  return {
    rubric: rubricOf,
    blind: (item) => ({ body: body(item) }),
    shown: (_, label) => label,
    measures: (item) => item.score !== null,
  };
}

const isLabelled = (item, form, labels, how) =>
  Boolean(labels.get(item, how).label) || (form.criteria?.length > 0 && form.criteria.every(({ name }) => labels.get(item, how, name).label));

// In the queue, `next` moves on once the item is labelled. In the list, a second press takes a label back.
function marking(item, form, labels, how, next = null) {
  const criteria = form.criteria ?? [];
  const given = (criterion = "") => labels.get(item, how, criterion).label;
  const firstOpen = () => Math.max(0, criteria.findIndex(({ name }) => !given(name)));
  let current = firstOpen(); // The criterion that the keys mark.

  function choose(criterion, label) {
    const wasLabelled = isLabelled(item, form, labels, how);
    labels.set(item, how, criterion, { label: !next && given(criterion) === label ? "" : label });
    if (next && isLabelled(item, form, labels, how) && !(criterion && wasLabelled)) next();
    else if (next && criterion) moveTo(firstOpen());
  }

  function moveTo(place) {
    current = Math.max(0, Math.min(place, criteria.length - 1));
    redraw(element);
    groups[current].scrollIntoView({ block: "nearest" });
  }

  const buttons = [];
  function button(criterion, { key, text, label }) {
    const made = el("button.option", { type: "button", "aria-keyshortcuts": key ?? "", onclick: () => choose(criterion, label) },
      key && !text.startsWith(`${key}:`) && el("kbd", { "aria-hidden": true }, key.toUpperCase()), el("bdi", {}, text));
    buttons.push([made, () => given(criterion) === label]);
    return made;
  }

  const groups = criteria.map(({ name, kind, about, options }) =>
    el("div.criterion", { role: "group", "aria-label": name },
      el("div", { dir: "auto" }, el("b", {}, name), kind && el("small", {}, ` (${kind})`), about && el("div.about", {}, about)),
      el("div.controls", {}, options.map((option) => button(name, option)))));
  const rubric = groups.length > 0 && el("div.rubric", {}, form.guidance && el("p.about", { dir: "auto" }, form.guidance), groups);

  const score = !form.options && el("input", { type: "number", step: "any", min: form.lowest, max: 1, "aria-label": "Overall score" });
  function giveScore() {
    if (next && score.value === "") return;
    if (!score.reportValidity()) return;
    labels.set(item, how, "", { label: score.value && String(score.valueAsNumber) });
    if (next) next();
    else element.focus();
  }
  // In the list, a score counts as soon as it is typed.
  if (score && !next) score.addEventListener("input", () => score.validity.valid && labels.set(item, how, "", { label: score.value && String(score.valueAsNumber) }));
  const scoring = score && el("div.controls.overall", {},
    el("label", {}, el("kbd", { "aria-hidden": true }, "S"), `${next && rubric ? "Or a" : "A"} score, ${form.lowest} to 1`, score),
    next && el("button.option", { type: "button", onclick: giveScore }, "Give"));

  const note = el("input", { type: "text", dir: "auto", placeholder: "Note (N)", "aria-label": "Note", maxlength: 2000 });
  note.addEventListener("input", () => labels.set(item, how, "", { note: note.value }));
  note.addEventListener("change", () => labels.onChange());

  const options = form.options?.map((option) => button("", option));
  const hint = live("small", () => {
    for (const [made, isChosen] of buttons) made.ariaPressed = String(isChosen());
    groups.forEach((group, place) => (group.ariaCurrent = String(Boolean(next) && place === current)));
    if (document.activeElement !== note) note.value = labels.get(item, how).note;
    if (score && document.activeElement !== score) score.value = given();
    const isBlind = !next && labels.labelled(item).some((row) => row.how === "random");
    return isBlind && "Your blind label still measures the judge. One that you give here corrects the result.";
  });
  const element = el("div.controls.marking", { role: "group", "aria-label": "Your label", tabindex: -1 },
    next ? rubric : rubric && el("details", {}, el("summary", {}, "Mark a criterion"), rubric), options, scoring, note, hint);

  function press(event) {
    if (event.target === score) return event.key === "Enter" && giveScore();
    const key = shortcut(event);
    const criterion = next && criteria[current];
    const option = (criterion ? criterion.options : form.options)?.find((each) => each.key === key);
    const step = criterion && { arrowup: -1, arrowdown: 1 }[key];
    if (event.target === note && ["Enter", "Escape"].includes(event.key) && !event.isComposing) element.focus();
    else if (key === "n") note.focus();
    else if (key === "s" && score) score.focus();
    else if (step) moveTo(current + step);
    else if (option) choose(criterion?.name ?? "", option.label);
    else return;
    event.preventDefault();
  }
  return { element, press };
}
