// Users' and models' text. It keeps every character; code gets a fixed width and its own direction.

const FENCED_CODE = /(^ {0,3}(`{3,}|~{3,})[^`\n]*\n[^]*?(?:^ {0,3}\2[`~]*[ \t\r]*$\n?|(?![^])))/m;
const INLINE_CODE = /(`[^`\n]+`)/;

// A paragraph with no fence is code if it opens a block or ends a statement, and indents a line.
const looksLikeCode = (paragraph) => /(\{|\);|\):)\r?$/m.test(paragraph) && /^( {2}|\t)/m.test(paragraph);
const codeBlock = (text) => el("code.block", { dir: "ltr" }, text);
const withInlineCode = (text) =>
  text.split(INLINE_CODE).map((part, i) => (i % 2 ? el("code", { dir: "ltr" }, part) : part));

// A browser goes by the first letter, which is wrong for an Arabic sentence that opens with "Python".
function directionOf(text) {
  const words = text.split(INLINE_CODE).filter((_, i) => i % 2 === 0).join(" ");
  const rightToLeft = words.match(/[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]+/g)?.length;
  return rightToLeft && rightToLeft >= (words.match(/[A-Za-z]+/g)?.length ?? 0) ? "rtl" : "auto";
}

const withDirection = (line) =>
  directionOf(line) === "rtl" ? el("div", { dir: "rtl" }, withInlineCode(line)) : withInlineCode(line);

function withCode(text) {
  const paragraph = (part) => (looksLikeCode(part) ? codeBlock(part) : part.split(/(?<=\n)/).map(withDirection));
  const prose = (part) => part.split(/(?<=\n\r?\n)(?=\S)/).map(paragraph);
  // Splitting gives prose, a fenced block and that block's fence, in turn.
  return text.split(FENCED_CODE).map((part, i) => [prose, codeBlock, () => null][i % 3](part));
}

const textBox = (text, label) =>
  el("div.text", { tabindex: 0, role: "group", "aria-label": label }, withCode(text));

// Each text goes in a fence that it can't close, so that none of it is markup, a link or a mention.
function asMarkdown(parts) {
  const title = (text) => text.replace(/\s+/g, " ").replace(/[\\`*_[\]<>|&~$!]/g, "\\$&").replace(/[@#]|:(?=\/)|www/g, "$&\u200b");
  const fenced = (text) => {
    const fence = "`".repeat(Math.max(2, ...(text.match(/`+/g) ?? []).map((run) => run.length)) + 1);
    return `${fence}text\n${text}\n${fence}`;
  };
  return parts.filter((part) => part?.[1]).map(([name, text]) => `**${title(name)}**\n\n${fenced(text)}\n`).join("\n");
}
