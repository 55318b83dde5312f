// Runs in each page of the reference, and fills TypeDoc's search dialog from the rows that search.ts wrote.

const MOST_RESULTS = 12;
const FILLER_WORDS = /\b(an?|the|of|to|in)(?= )/g;

/** How well a row answers a query: 0 unless it has every word. A name counts for more than any text. */
function scoreOf(row, query, words) {
  const name = row.name.toLowerCase();
  const path = `${row.parent.toLowerCase().replace("/", ".")}${name}`;
  if (!words.every((word) => path.includes(word) || row.text.includes(word))) return 0;
  if (name === query || path.endsWith(`.${query}`)) return 1000 - path.length;
  const hasPhrase = words.length > 1 && `${name} ${row.text}`.includes(query);
  const weightOf = (word) =>
    ` ${name}`.includes(` ${word}`) ? 30 : name.includes(word) ? 20 : path.includes(word) ? 5 : 1;
  return (hasPhrase ? 200 : 0) + words.reduce((total, word) => total + weightOf(word), 0) + 1 / path.length;
}

function find(rows, typed) {
  const query = typed
    .trim()
    .toLowerCase()
    .replace(/^(sw|np|numpy|torch|tf)\.|^how (to|do i) |\(\)$/g, "")
    .replace(/^[a-z]\./, "tensor.")
    .replace(/^stridewise\//, "stridewise.");
  const words = query.replace(FILLER_WORDS, "").match(/\S+/g);
  if (words === null) return [];
  return rows
    .map((row) => ({ row, score: scoreOf(row, query, words) }))
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score)
    .slice(0, MOST_RESULTS)
    .map(({ row }) => row);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** An item with the markup that TypeDoc's styles and its handling of the arrow keys expect. */
function itemOf({ name, parent, url, kind }, place) {
  const text = element("span", { className: "text" }, element("span", { className: "parent" }, parent), name);
  const link = element("a", { href: document.documentElement.dataset.base + url, tabIndex: -1 }, text);
  link.insertAdjacentHTML(
    "afterbegin",
    `<svg width="20" height="20" class="tsd-kind-icon"><use href="#icon-${kind}"/></svg>`,
  );
  return element("li", { id: `tsd-search-${place}`, role: "option", ariaSelected: "false" }, link);
}

export function startSearch(rows) {
  if (document.readyState === "loading") return addEventListener("DOMContentLoaded", () => startSearch(rows));
  const [dialog, input, results, status] = ["", "-input", "-results", "-status"].map((part) =>
    document.getElementById(`tsd-search${part}`),
  );
  const show = () => {
    const found = find(rows, input.value);
    results.replaceChildren(...found.map(itemOf));
    status.textContent = found.length === 0 && input.value.trim() ? `Nothing found for "${input.value}"` : "";
    input.setAttribute("aria-activedescendant", "");
  };
  input.addEventListener("input", show);
  input.addEventListener("keydown", ({ key }) => {
    if (key === "Enter" && !input.getAttribute("aria-activedescendant")) results.querySelector("a")?.click();
  });
  // A result on this page loads no new one, so the dialog would stay open. TypeDoc closes it when it is cancelled.
  results.addEventListener("click", () => dialog.dispatchEvent(new Event("cancel")));
  show();
}
