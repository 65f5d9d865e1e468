// A single response in the list: its line, its filters, and what opening it shows.

const OUTCOME_COLOURS = { flagged: "bad", passed: "good", undecided: "warn", error: "warn", skipped: "tie" };
const findingOf = ({ status, flagged }) => (status === "ok" ? (flagged ? "flagged" : "passed") : status);

function makeView({ items }) {
  const errors = (item) => item.detections.filter((d) => d.status === "error");
  const flags = (item) => item.detections.filter((d) => d.flagged && d.status === "ok");
  const missed = (item) => item.label === 1 && item.outcome === "passed";
  const falseAlarm = (item) => item.label === 0 && flags(item).length > 0;
  return {
    filters: {
      Flagged: (item) => item.outcome === "flagged",
      Passed: (item) => item.outcome === "passed",
      Errors: (item) => errors(item).length > 0,
      ...(items.some((item) => item.label === 1) && { Missed: missed }),
      ...(items.some((item) => item.label === 0) && { "False alarms": falseAlarm }),
    },
    choices: { Detector: (item) => flags(item).map((d) => d.name) },
    sorts: {
      "Worth a look first": (item) => [missed(item) || falseAlarm(item), flags(item).length > 0, errors(item).length > 0, true].indexOf(true),
      "Highest score first": (item) => -Math.max(0, ...item.detections.map((d) => d.score)),
    },
    excerpt: (item) => item.response,
    markdown: (item) => [
      ["Prompt", item.question],
      ["Response", item.response],
      [`Result: ${item.outcome}`, item.detections.map((d) => `${d.name}: ${findingOf(d)}. ${d.said}`.trim()).join("\n")],
    ],
    texts: (item) => [item.response, item.detections.map((d) => d.said)],
    verdict: (item) => tag(item.outcome, `solid.${OUTCOME_COLOURS[item.outcome]}`),
    tags: (item) => [
      flags(item).length > 0 && tag(flags(item).length > 1 ? `${flags(item).length} detectors` : flags(item)[0].name.slice(0, 24), "tie"),
      errors(item).length > 0 && tag("error", "warn"),
      missed(item) && tag("missed", "bad"),
      falseAlarm(item) && tag("false alarm", "bad"),
    ],
    inside: (item) => [
      item.question && titled("Prompt", textBox(item.question, "Prompt")),
      titled(
        ["Response", item.label !== null && (item.label ? tag("labelled bad", "bad") : tag("labelled good", "good"))],
        textBox(item.response, "Response")),
      titled("Detectors", item.detections.map(detection)),
    ],
  };
}

function detection({ name, type, status, flagged, score, said, rawReply }) {
  const finding = findingOf({ status, flagged });
  return el("div.weighed", {},
    el("div", {}, el("b", {}, name), el("small", {}, type)),
    el("div", {}, tag(finding, OUTCOME_COLOURS[finding]), type === "llm_judge" && score !== null && ` ${score.toFixed(2)}`),
    el("div", { dir: "auto" }, withInlineCode(said), rawReply && textBox(rawReply, `The reply to ${name}`)));
}
