// The list of the words, which sorts by any column.

const MOST_BARS = 4; // with more groups, the first and the last stand for them

const decimals = value => (value === null ? "-" : value.toFixed(3));

// `value` is what a column sorts by. Figures start with the largest, and q and words with the least.
const WORD_COLUMNS = [
  { name: "Word", value: data => data.word, rises: true },
  { name: "Occurrences", value: data => sum(data.found), text: data => thousands(sum(data.found)), isMinor: true },
];
const COMPARING_COLUMNS = [
  { name: "Shift", value: data => data.shift, text: data => (data.shift === null ? "-" : percent(data.shift)) },
  { name: "Change", value: data => data.change, text: data => decimals(data.change), isMinor: true },
  { name: "Within", value: data => data.within, text: data => decimals(data.within), isMinor: true },
  { name: "q", value: data => data.q, text: data => data.qText, rises: true, isMinor: true },
  { name: "What differs", value: data => data.verdict, text: data => html(data.significant ? "b" : "span", {}, data.verdict), rises: true },
];

function groupsWithBars() {
  const groups = [...study.groups.keys()].filter(group => study.places[group] !== null);
  return groups.length > MOST_BARS ? [groups[0], groups.at(-1)] : groups;
}

class WordList {
  constructor() {
    const isCompared = study.groups.length > 1;
    this.columns = isCompared ? [...WORD_COLUMNS, ...COMPARING_COLUMNS] : WORD_COLUMNS;
    this.sortedBy = isCompared ? COMPARING_COLUMNS[0] : WORD_COLUMNS[1];
    this.rises = false;
    this.element = html("table", { id: "words" });
    this.rows = new Map(words.map(word => [word, this.row(word)]));
    this.draw();
  }

  draw() {
    const heads = this.columns.map(column => {
      const direction = column === this.sortedBy && (this.rises ? "ascending" : "descending");
      const button = html("button", { "data-focus": column.name, click: () => this.sortBy(column) }, column.name);
      return html("th", { scope: "col", class: column.isMinor ? "wide" : null, "aria-sort": direction }, button);
    });
    const head = html("thead", {}, html("tr", {}, heads, html("th", { scope: "col", class: "bars" }, "Senses")));
    const sorted = [...words].sort((a, b) => this.compare(a.data, b.data));
    keepingFocus(this.element, () => refill(this.element, head, html("tbody", {}, sorted.map(word => this.rows.get(word)))));
  }

  redraw(word) {
    this.rows.set(word, this.row(word));
    this.draw();
  }

  sortBy(column) {
    this.rises = column === this.sortedBy ? !this.rises : Boolean(column.rises);
    this.sortedBy = column;
    this.draw();
  }

  // A word that has no such figure comes last either way.
  compare(...both) {
    const [a, b] = both.map(this.sortedBy.value);
    if (a === null || b === null) return (a === null) - (b === null);
    const order = typeof a === "string" ? collator.compare(a, b) : a - b;
    return this.rises ? order : -order;
  }

  row(word) {
    const link = html("a", { href: `#${encodeURIComponent(wordId(word))}` }, isolated(word.data.word));
    const mark = word.corrections.length && html("small", {}, " corrected in the bars alone");
    const cell = column => html("td", { class: column.isMinor ? "wide" : null }, column.text(word.data));
    const bars = html("td", { class: "bars" }, groupsWithBars().map(group => stackedBar(word, group)));
    return html("tr", {}, html("th", { scope: "row" }, link, mark), this.columns.slice(1).map(cell), bars);
  }

  focus(word, options) {
    this.rows.get(word).querySelector("a").focus(options);
  }
}
