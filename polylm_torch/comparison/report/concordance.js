// The occurrences behind a share, centred on their word, where they can be moved to another sense.

const LINES_AT_ONCE = 50;
// The values of two choices, which no name can be:
const NEW_SENSE = "";
const NO_CHOICE = " ";
const WORDS = /[\p{L}\p{M}\p{N}]+/gu;
const collator = new Intl.Collator(undefined, { sensitivity: "base" });

const firstWords = text => (text.match(WORDS) ?? []).slice(0, 3).join(" ");
const lastWords = text => (text.match(WORDS) ?? []).slice(-3).reverse().join(" ");

// For each order, what an occurrence is sorted by. Ties keep the order of the text.
const ORDERS = {
  "Most typical first": occurrence => -occurrence.likeness,
  "Least typical first": occurrence => occurrence.likeness,
  "Least sure first": occurrence => occurrence.probability,
  "By date": ({ document }) => document.time ?? 1e6 + document.group,
  "By the word before": occurrence => lastWords(occurrence.parts[1]),
  "By the word after": occurrence => firstWords(occurrence.parts[3]),
};

function directionOf(occurrence) {
  return IS_RIGHT_TO_LEFT.test(occurrence.parts[2]) ? "rtl" : "ltr";
}

function sides({ parts, isCut }) {
  return [(isCut[0] ? "… " : "") + parts[1], parts[3] + (isCut[1] ? " …" : "")];
}

function sentence(occurrence) {
  const [before, after] = sides(occurrence);
  return html("p", { class: "sentence", dir: directionOf(occurrence) }, before, html("mark", {}, occurrence.parts[2]), after);
}

function source({ document, line }) {
  const isNews = ([, cell]) => cell !== study.groups[document.group];
  const facts = document.facts.filter(isNews).map(([name, cell]) => [isolated(name), ": ", isolated(cell)]);
  const place = document.file && [isolated(document.file), line ? `, line ${thousands(line)}` : ""];
  const parts = [isolated(study.shortNames[document.group]), ...facts, place].filter(Boolean);
  return html("p", { class: "source" }, joined(parts, " · "));
}

// What does not fit is cut, with an ellipsis, and a click shows it all.
function centred(occurrence) {
  const direction = directionOf(occurrence);
  const [before, after] = sides(occurrence);
  const line = html(
    "summary",
    { class: "centred", dir: direction },
    // Its direction is reversed, so that it loses its start and not its end. A plain last space would change sides.
    html("span", { dir: direction === "rtl" ? "ltr" : "rtl" }, html("bdi", { dir: direction }, before.replace(/ $/, "\u00a0"))),
    html("mark", {}, occurrence.parts[2]),
    html("span", {}, after),
  );
  return html("details", {}, line, sentence(occurrence));
}

function offer(select, options) {
  refill(select, options.map(([value, text]) => html("option", { value }, text)));
}

function choice(label, options, value, change) {
  const select = html("select", { change: () => change(select.value) });
  offer(select, options);
  select.value = value;
  return html("label", {}, html("span", {}, label), select);
}

class Concordance {
  // `wanted` may have a sense's key, a group, or `isUnsure`.
  constructor(word, wanted) {
    this.word = word;
    this.filter = { sense: "", group: "", text: "", order: Object.keys(ORDERS)[0], ...wanted };
    if (wanted.isUnsure) this.filter.order = "Least sure first";
    this.dialog = document.getElementById("concordance");
    this.filters = html("div", { class: "controls" });
    this.count = html("p", { role: "status", tabindex: -1 });
    this.moveAll = html("div", { class: "controls" });
    this.lines = html("ol", { class: "lines" });
    this.more = html("button", { click: () => this.showMore() });
    const title = html("h2", { id: "concordance-title" }, isolated(word.data.word));
    const close = html("button", { click: () => this.dialog.close() }, "Close");
    refill(this.dialog, html("header", {}, title, close), this.filters, this.count, this.moveAll, this.lines, this.more);
    this.drawFilters();
    this.select();
    openAsPage(this.dialog);
  }

  orders() {
    const hasDates = this.word.occurrences.some(({ document }) => document.time !== null);
    return Object.keys(ORDERS).filter(name => hasDates || name !== "By date");
  }

  drawFilters() {
    const set = name => value => {
      this.filter[name] = value;
      this.select();
    };
    const senses = [["", "All"], ...this.word.senses.map(sense => [sense.key, sense.label])];
    if (!senses.some(([key]) => key === this.filter.sense)) senses.push([this.filter.sense, this.filter.sense]);
    const groups = [["", "All"], ...study.shortNames.map((name, group) => [group, name])];
    const search = html("input", { type: "search", placeholder: "in a line or its source", dir: "auto", value: this.filter.text, input: () => set("text")(search.value) });
    const unsure = html("input", { type: "checkbox", checked: Boolean(this.filter.isUnsure), change: () => set("isUnsure")(unsure.checked) });
    refill(
      this.filters,
      choice("Sense", senses, this.filter.sense, set("sense")),
      choice("Group", groups, this.filter.group, set("group")),
      html("label", {}, html("span", {}, "Text"), search),
      choice("Order", this.orders().map(name => [name, name]), this.filter.order, set("order")),
      html("label", { class: "check" }, unsure, "Unsure only"),
    );
  }

  // A line that is moved stays in view until this is called again, so that a slip can be put right.
  select() {
    const { sense, group, text, order, isUnsure } = this.filter;
    const needle = text.trim().toLowerCase();
    const has = occurrence => {
      const { parts, document } = occurrence;
      const searched = [parts.slice(1, 4).join(""), ...document.facts.map(([, cell]) => cell)];
      return searched.some(part => part.toLowerCase().includes(needle));
    };
    const chosen = this.word.occurrences
      .filter(occurrence => !sense || nameKey(this.word.nameOf(occurrence)) === sense)
      .filter(occurrence => group === "" || occurrence.document.group === Number(group))
      .filter(occurrence => !isUnsure || occurrence.isUnsure)
      .filter(occurrence => !needle || has(occurrence));
    const keyed = chosen.map(occurrence => [ORDERS[order](occurrence), occurrence]);
    keyed.sort(([a], [b]) => (typeof a === "string" ? collator.compare(a, b) : a - b));
    this.chosen = keyed.map(([, occurrence]) => occurrence);
    refill(this.count, this.countText());
    refill(this.moveAll, this.chosen.length > 1 && this.mover(`Move all ${thousands(this.chosen.length)} to`, this.chosen, null));
    refill(this.lines);
    this.showMore();
  }

  countText() {
    const { nCited } = this.word.data;
    const counted = outOf(this.chosen.length, nCited);
    if (nCited === this.word.nLabelled) return `${counted} labelled occurrences of the word.`;
    return `${counted} occurrences in this page. They are a random sample of the ${thousands(this.word.nLabelled)} that were labelled.`;
  }

  showMore() {
    const start = this.lines.childElementCount;
    const line = occurrence => {
      const mover = this.mover("Sense", [occurrence], this.word.nameOf(occurrence));
      return html("li", {}, centred(occurrence), html("div", { class: "beneath" }, source(occurrence), mover));
    };
    this.lines.append(...this.chosen.slice(start, start + LINES_AT_ONCE).map(line));
    const left = this.chosen.length - this.lines.childElementCount;
    if (start) this.lines.children[start].querySelector("summary").focus();
    this.more.hidden = !left;
    refill(this.more, `Show ${Math.min(left, LINES_AT_ONCE)} more, of ${thousands(left)}`);
  }

  // A choice of sense for some occurrences. A pointer moves one at once. Arrow keys pass over other senses on
  // their way, so they wait for the button, as a move of many does.
  mover(label, occurrences, current) {
    const isOne = current !== null;
    const name = html("input", { "aria-label": "Name of the new sense", placeholder: "Its name", dir: "auto", maxlength: study.longestName, hidden: "" });
    const button = html("button", { hidden: isOne && "" }, "Move");
    const options = isOne ? this.destinations() : [[NO_CHOICE, "Choose…"], ...this.destinations()];
    let isByKeys = false;
    const chooser = choice(label, options, current ?? NO_CHOICE, value => {
      name.hidden = value !== NEW_SENSE;
      button.hidden = isOne && name.hidden && !isByKeys;
      if (button.hidden) this.move(occurrences, value);
      else if (!name.hidden && !isByKeys) name.focus();
    });
    const select = chooser.lastChild;
    select.addEventListener("keydown", () => (isByKeys = true));
    select.addEventListener("pointerdown", () => (isByKeys = false));
    select.occurrence = isOne ? occurrences[0] : null;
    const submit = event => {
      event.preventDefault();
      if (select.value === NO_CHOICE) return select.focus();
      const to = select.value === NEW_SENSE ? cleanName(name.value) : select.value;
      if (!to) return name.focus();
      select.focus();
      name.hidden = true;
      button.hidden = isOne;
      this.move(occurrences, to);
    };
    return html("form", { class: "mover", submit }, chooser, name, button);
  }

  destinations() {
    const senses = this.word.senses.filter(sense => !sense.isNone).map(sense => [sense.name, sense.label]);
    // A sense that has just lost its last line must still be there to take it back.
    const emptied = [...new Set(this.word.names)].filter(name => !this.word.senses.some(sense => sense.name === name));
    const others = new Set([...emptied, study.noSenseName]);
    return [...senses, ...[...others].map(name => [name, name]), [NEW_SENSE, "A new sense…"]];
  }

  move(occurrences, to) {
    this.word.correct({ move: occurrences.map(occurrence => occurrence.index), to });
    const undo = () => {
      this.word.undo();
      this.showSenses();
      refill(this.count, this.countText());
      this.count.focus();
    };
    this.showSenses();
    const moved = [`Moved ${thousands(occurrences.length)} to `, isolated(this.word.nameOf(occurrences[0])), ". "];
    refill(this.count, moved, html("button", { click: undo }, "Undo"));
  }

  showSenses() {
    const options = this.destinations();
    for (const select of this.dialog.querySelectorAll(".mover select")) {
      offer(select, select.occurrence ? options : [[NO_CHOICE, "Choose…"], ...options]);
      select.value = select.occurrence ? this.word.nameOf(select.occurrence) : NO_CHOICE;
    }
    this.drawFilters();
  }
}

// On a phone the dialog looks like a page, so Back closes it. A notebook's history is left alone.
function openAsPage(dialog) {
  dialog.showModal();
  dialog.scrollTop = 0;
  if (window !== top) return;
  const close = () => dialog.close();
  const leave = () => {
    removeEventListener("popstate", close);
    if (history.state === dialog.id) history.back();
  };
  history.pushState(dialog.id, "");
  addEventListener("popstate", close);
  dialog.addEventListener("close", leave, { once: true });
}
