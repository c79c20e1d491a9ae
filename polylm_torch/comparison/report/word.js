// One word's part of the page: its finding, its shares, and its senses with their examples.

const EXAMPLES_SHOWN = 2;
const MOST_GROUPS_WITHOUT_LEGEND = 4;

function wordId(word) {
  return `word-${word.data.word}`;
}

class WordSection {
  constructor(word) {
    this.word = word;
    this.element = html("section", { id: wordId(word) });
    this.isTableOpen = false;
    this.draw();
  }

  // The dialog gives the focus back to what opened it, but a correction may have drawn that anew.
  showOccurrences = wanted => {
    const key = document.activeElement.dataset.focus ?? "heading";
    const { dialog } = new Concordance(this.word, wanted);
    dialog.addEventListener("close", () => this.focus(key), { once: true });
  };

  focus(key) {
    const find = wanted => this.element.querySelector(`[data-focus="${CSS.escape(wanted)}"]`);
    (find(key) ?? find("heading")).focus({ preventScroll: true });
  }

  draw = () => {
    const { word } = this;
    const { data } = word;
    const heading = html("h2", { tabindex: -1, "data-focus": "heading" }, isolated(data.word));
    const hasLegend = study.isOverTime || study.groups.length > MOST_GROUPS_WITHOUT_LEGEND;
    const unsure = () => this.showOccurrences({ isUnsure: true });
    const parts = [
      html("header", {}, heading, html("a", { href: "#words", class: "screen" }, "All words")),
      html("p", {}, prose(data.finding)),
      html("p", { class: "soft" }, prose(data.figures)),
      this.aboutCorrections(),
      html("figure", {}, hasLegend && legend(word, this.draw), study.isOverTime && timeline(word, this.showOccurrences)),
      study.isOverTime ? this.foldedTable() : sharesTable(word, this.showOccurrences),
      word.senses.map(sense => this.senseCard(sense)),
      data.nUnsure && html("button", { class: "link", "data-focus": "unsure", click: unsure }, `The model is unsure of ${outOf(data.nUnsure, word.nLabelled)}`),
    ];
    keepingFocus(this.element, () => refill(this.element, parts));
  };

  aboutCorrections() {
    const { word } = this;
    if (!word.corrections.length) return null;
    const n = word.corrections.length;
    const undo = () => {
      word.undo();
      this.focus("undo");
    };
    return html(
      "p",
      { class: "corrected" },
      `The shares include your ${n === 1 ? "correction" : `${n} corrections`}. The finding and figures above do not, and a sense that changed has no interval until you teach the model and run the study again. `,
      word.data.nCited < word.nLabelled && "Only the sample in this page can be moved. ",
      word.isUnsaved && html("b", {}, "This browser cannot keep corrections, so download them before you leave. "),
      html("button", { "data-focus": "undo", click: undo }, "Undo the last"),
      " ",
      html("button", { "data-focus": "download", click: downloadCorrections }, "Download corrections"),
    );
  }

  // Its cells are made when it is first opened, since a study can have tens of thousands.
  foldedTable() {
    const summary = html("summary", { "data-focus": "table" }, "The shares as a table");
    const details = html("details", { open: this.isTableOpen && "" }, summary);
    const fill = () => {
      this.isTableOpen = details.open;
      if (details.open && details.childElementCount === 1) details.append(sharesTable(this.word, this.showOccurrences));
    };
    details.addEventListener("toggle", fill);
    fill();
    return details;
  }

  senseCard(sense) {
    const { word } = this;
    const show = () => this.showOccurrences({ sense: sense.key });
    const share = `${percent(sense.total / word.nLabelled)}, ${outOf(sense.total, word.nLabelled)}`;
    const listed = (label, items) => items.length && html("p", { class: "soft" }, label, joined(items.map(isolated), ", "));
    const renaming = html("span", { class: "screen" });
    const rename = html("button", { class: "link", "data-focus": `rename ${sense.key}`, click: () => this.startRenaming(sense, renaming) }, "Rename or merge");
    return html(
      "div",
      { class: "sense" },
      html(
        "header",
        {},
        html("h3", {}, swatch(sense), isolated(sense.name)),
        html("button", { class: "link total", "data-focus": `all ${sense.key}`, click: show }, share),
        !sense.isNone && refill(renaming, rename),
      ),
      listed("In its place: ", sense.substitutes),
      listed("Beside it: ", sense.collocates),
      this.examples(sense).map(occurrence => html("div", { class: "example" }, sentence(occurrence), source(occurrence))),
    );
  }

  examples(sense) {
    const { word } = this;
    const typical = Object.entries(word.data.examples).map(([index, example]) => ({ ...example, index: Number(index) }));
    const moved = [...word.moved.keys()].map(index => word.occurrences[index]);
    const own = [...typical.sort((a, b) => a.rank - b.rank), ...moved].filter(x => nameKey(word.nameOf(x)) === sense.key);
    return [...new Map(own.map(occurrence => [occurrence.index, occurrence])).values()].slice(0, EXAMPLES_SHOWN);
  }

  startRenaming(sense, container) {
    const name = html("input", { value: sense.name, dir: "auto", maxlength: study.longestName, "aria-label": "Name" });
    const others = this.word.senses.filter(other => other !== sense).map(other => [other.name, other.label]);
    const merge = choice("or merge into", [["", ""], ...others], "", value => (name.value = value || sense.name));
    const finish = to => {
      if (to && to !== sense.name) this.word.correct({ rename: sense.name, to });
      else this.draw();
      this.focus(`rename ${nameKey(to || sense.name)}`);
    };
    const submit = event => {
      event.preventDefault();
      finish(cleanName(name.value));
    };
    const keydown = event => event.key === "Escape" && finish("");
    const cancel = html("button", { type: "button", click: () => finish("") }, "Cancel");
    refill(container, html("form", { class: "mover", submit, keydown }, name, others.length && merge, html("button", {}, "Save"), cancel));
    name.select();
    name.focus();
  }
}
