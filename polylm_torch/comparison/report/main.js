// The whole page, and how links, other tabs and printing act on it.

function explanation() {
  const term = name => html("b", {}, name);
  const ofGroups = [
    [term("Shift"), " is the share of a word's occurrences that would have to change their sense to make the groups equal. "],
    [term("Change"), " is how unlike two occurrences from different groups are, and ", term("within"), " is the same for two from one group. "],
    [term("p"), " is how often the groups differ as much when their documents are dealt out again, and ", term("q"), " corrects it for the number of words. "],
    "A word is significant, and its verdict bold, if q is 0.05 or less. From the top, the bars show the senses' shares in ",
    joined(groupsWithBars().map(group => isolated(study.shortNames[group])), " and "),
    ". ",
  ];
  return html(
    "p",
    { class: "soft" },
    study.groups.length > 1 && ofGroups,
    ["Senses are by the model ", isolated(study.model), ". Ranges and thin lines are 95% intervals. "],
    html("span", { class: "screen" }, "Click a share or a point to read its occurrences and correct them, and a sense's key to single it out."),
  );
}

function notes() {
  const nCited = sum(words.map(word => word.data.nCited));
  const nLabelled = sum(words.map(word => word.nLabelled));
  const sample = `This page holds a random sample of the labelled occurrences, ${outOf(nCited, nLabelled)}. The shares count them all.`;
  const note = text => html("p", { class: "soft" }, prose(text));
  const faults = html("details", {}, html("summary", {}, "Which rows"), study.faults.map(note));
  return [study.notes.map(note), nCited < nLabelled && note(sample), study.faults.length && faults];
}

const list = new WordList();
const sections = new Map(words.map(word => [word, new WordSection(word)]));
const title = html("h1", {}, prose(study.title));
refill(document.querySelector("main"), title, notes(), list.element, explanation(), [...sections.values()].map(section => section.element));

function redraw(word) {
  sections.get(word).draw();
  list.redraw(word);
}

document.addEventListener("corrected", event => redraw(event.detail));

// Otherwise the next correction here would overwrite those of the other tab.
addEventListener("storage", event => {
  for (const word of words.filter(word => STORAGE_PREFIX + word.data.digest === event.key)) {
    word.load();
    redraw(word);
  }
});

addEventListener("beforeunload", event => {
  if (words.some(word => word.isUnsaved && word.corrections.length)) event.preventDefault();
});

function wordAt(address) {
  return words.find(word => new URL(address).hash === new URL(`about:blank#${encodeURIComponent(wordId(word))}`).hash);
}

// The keyboard goes where the eye does: into a word, and back to its place in the list.
addEventListener("hashchange", event => {
  const [left, reached] = [event.oldURL, event.newURL].map(wordAt);
  if (reached) sections.get(reached).focus("heading");
  else if (left) list.focus(left);
});

// In a notebook's frame, following a link would load the notebook itself.
document.addEventListener("click", event => {
  const link = event.target.closest("main a");
  if (!link || window === top) return;
  event.preventDefault();
  document.getElementById(decodeURIComponent(link.getAttribute("href").slice(1))).scrollIntoView();
});

// Paper has every table, and every sense.
addEventListener("beforeprint", () => {
  for (const section of sections.values()) {
    const { isTableOpen, word } = section;
    const { singledOut } = word;
    section.isTableOpen = true;
    word.singledOut = null;
    section.draw();
    const restore = () => {
      section.isTableOpen = isTableOpen;
      word.singledOut = singledOut;
      section.draw();
    };
    addEventListener("afterprint", restore, { once: true });
  }
});
