// Builds elements from untrusted text. Strings only ever become text nodes, so no markup, link or image comes of them.

/** `element("p.quiet", "text", child)` */
export function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  if (classes.length) made.className = classes.join(" ");
  made.append(...children);
  return made;
}

/** Spells out the characters that hide or reorder text. */
export function visible(text) {
  const hidden = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}]/gu;
  return text.replace(hidden, (found) => `\\u{${found.codePointAt(0).toString(16)}}`);
}

function inline(line) {
  return line.split(/(`[^`]+`|\*\*[^*]+\*\*)/).map((part, index) => {
    if (index % 2 === 0) return part;
    return part.startsWith("`") ? element("code", part.slice(1, -1)) : element("b", part.slice(2, -2));
  });
}

/** The part of Markdown that models use most: paragraphs, headings, lists, tables, bold and code. */
export function formatted(text) {
  const blocks = document.createDocumentFragment();
  let open = null;
  const into = (tag) => (open?.localName === tag ? open : (open = blocks.appendChild(element(tag))));
  for (const line of visible(text).split("\n")) {
    const bare = line.trim();
    const item = /^(?:[-*•]|(\d{1,9})[.)]) (.*)/.exec(bare);
    if (bare.startsWith("```")) {
      open = open?.localName === "pre" ? null : into("pre");
    } else if (open?.localName === "pre") {
      open.append(`${line}\n`);
    } else if (item) {
      const entry = into(item[1] ? "ol" : "ul").appendChild(element("li", ...inline(item[2])));
      if (item[1]) entry.value = item[1];
    } else if (/^\|.*\|$/.test(bare)) {
      if (/^[-|: ]+$/.test(bare)) continue;
      const cell = into("table").hasChildNodes() ? "td" : "th";
      open.append(element("tr", ...bare.slice(1, -1).split("|").map((part) => element(cell, ...inline(part.trim())))));
    } else if (/^#{1,6} /.test(bare)) {
      open = blocks.appendChild(element("h3", ...inline(bare.replace(/^#+ /, ""))));
    } else if (bare) {
      into("p").append(open.hasChildNodes() ? "\n" : "", ...inline(line));
    } else {
      open = null;
    }
  }
  return blocks;
}
