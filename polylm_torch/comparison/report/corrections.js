// A word's senses and counts as the reader has corrected them, and the table that teaches those to a model.

const STORAGE_PREFIX = "polylm-corrections-";
const FORMULA = new RegExp(`^${study.formula}`);

function nameKey(name) {
  return name.toLowerCase();
}

function cleanName(written) {
  return written.normalize().replace(/\s+/g, " ").trim();
}

class Word {
  constructor(data, index) {
    this.data = data;
    this.index = index;
    this.singledOut = null; // the key of a sense's name
    this.load();
  }

  // A correction is {rename, to} or {move, to}: a sense's name or some occurrences' indices, and a name.
  load() {
    try {
      this.corrections = JSON.parse(localStorage.getItem(STORAGE_PREFIX + this.data.digest)) ?? [];
      this.replay();
    } catch {
      this.corrections = [];
      this.replay();
    }
  }

  correct(correction) {
    this.corrections.push(correction);
    this.keep();
  }

  undo() {
    this.corrections.pop();
    this.keep();
  }

  keep() {
    try {
      localStorage.setItem(STORAGE_PREFIX + this.data.digest, JSON.stringify(this.corrections));
      this.isUnsaved = false;
    } catch {
      this.isUnsaved = true; // as in a notebook's frame
    }
    this.replay();
    document.dispatchEvent(new CustomEvent("corrected", { detail: this }));
  }

  // Reading them is slow, and most words are never opened.
  get occurrences() {
    if (!this.parsed) {
      const { documents, fields, rows } = JSON.parse(document.getElementById(`occurrences-${this.index}`).textContent);
      this.parsed = rows.map((row, index) => {
        const occurrence = Object.fromEntries(fields.map((field, column) => [field, row[column]]));
        return { ...occurrence, index, document: documents[occurrence.document] };
      });
    }
    return this.parsed;
  }

  // Every sense that there ever was keeps its index, and has a name. Those with one name are one sense.
  replay() {
    this.names = this.data.senses.map(sense => sense.draft);
    this.moved = new Map(); // from an occurrence's index to a sense's
    for (const { rename, move, to } of this.corrections) {
      if (rename) {
        const isAffected = name => [rename, to].map(nameKey).includes(nameKey(name));
        this.names = this.names.map(name => (isAffected(name) ? to : name));
        continue;
      }
      if (this.indexNamed(to) < 0) this.names.push(to);
      const target = this.indexNamed(to);
      for (const index of move) this.moved.set(index, target);
    }
    this.senses = this.mergedSenses();
    if (!this.senses.some(sense => sense.key === this.singledOut)) this.singledOut = null;
  }

  indexNamed(name) {
    return this.names.findIndex(other => nameKey(other) === nameKey(name));
  }

  nameOf(occurrence) {
    return this.names[this.moved.get(occurrence.index) ?? occurrence.sense];
  }

  // Those that occur, the commonest first, and "none of these" last.
  mergedSenses() {
    const counts = this.names.map((_, index) => this.data.counts.map(ofGroup => ofGroup[index] ?? 0));
    const hasMoved = new Set();
    for (const [index, target] of this.moved) {
      const { sense, document } = this.occurrences[index];
      counts[sense][document.group] -= 1;
      counts[target][document.group] += 1;
      if (sense !== target) hasMoved.add(sense).add(target);
    }
    const senses = [];
    this.names.forEach((name, index) => {
      if (this.indexNamed(name) !== index) return;
      const parts = [...this.names.keys()].filter(other => this.indexNamed(this.names[other]) === index);
      const isAsFound = parts.length === 1 && !hasMoved.has(index);
      const byGroup = study.groups.map((_, group) => sum(parts.map(part => counts[part][group])));
      senses.push(this.sense(index, byGroup, isAsFound));
    });
    return senses.filter(sense => sense.total).sort((a, b) => a.isNone - b.isNone || b.total - a.total);
  }

  sense(index, counts, isAsFound) {
    const name = this.names[index];
    const found = this.data.senses[index];
    const isNone = nameKey(name) === study.noSenseName;
    const number = isNone ? 0 : found?.number || 1 + (index % (study.styles.length - 1));
    const isNamed = !this.data.senses.some(sense => !sense.isNamed && sense.draft === name);
    const substitutes = found?.substitutes ?? [];
    return {
      name,
      key: nameKey(name),
      label: isNamed ? name : [`#${found?.number ?? number}`, ...substitutes.slice(0, 2)].join(" "),
      isNone,
      style: study.styles[number % study.styles.length],
      substitutes,
      collocates: found?.collocates ?? [],
      counts,
      total: sum(counts),
      // They depend on the documents in a way that only `polylm usage` works out.
      intervals: isAsFound && found ? this.data.intervals.map(ofGroup => ofGroup[index]) : null,
    };
  }

  labelled(group) {
    return sum(this.data.counts[group]);
  }

  get nLabelled() {
    return sum(this.data.counts.flat());
  }
}

const words = study.words.map((data, index) => new Word(data, index));

// With the columns of `usage --csv` that `teach` reads, for every occurrence of each word that was corrected.
function correctedTable() {
  const rows = [["word", "name", "draft", "text", "start", "end", "group", "file", "line"]];
  for (const word of words.filter(word => word.corrections.length)) {
    for (const occurrence of word.occurrences) {
      const { parts, document, sense, line } = occurrence;
      const start = [...(parts[0] + parts[1])].length;
      const place = [parts.join(""), start, start + [...parts[2]].length];
      const names = [word.nameOf(occurrence), word.data.senses[sense].draft];
      rows.push([word.data.word, ...names, ...place, study.groups[document.group], document.file, line]);
    }
  }
  return `\ufeff${rows.map(row => row.map(csvCell).join(",")).join("\r\n")}\r\n`;
}

function csvCell(cell) {
  if (typeof cell === "number") return cell;
  const shielded = FORMULA.test(cell) ? `'${cell}` : cell;
  return `"${shielded.replaceAll('"', '""')}"`;
}

function downloadCorrections() {
  const address = URL.createObjectURL(new Blob([correctedTable()], { type: "text/csv" }));
  html("a", { href: address, download: "corrections.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60000);
}
