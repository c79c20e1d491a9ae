// The table of a word's shares: a row for each group, and a column for each sense. Each count has its base.

function sharesTable(word, showOccurrences) {
  const senses = word.senses.filter(sense => [null, sense.key].includes(word.singledOut));
  const hasSteps = study.isOverTime && !word.corrections.length && word.singledOut === null;
  const heads = senses.map(sense => html("th", { scope: "col" }, swatch(sense), isolated(sense.label)));
  const head = html("tr", {}, html("td"), heads, hasSteps && html("th", { scope: "col" }, "Shift from the last"));
  const row = (name, group) => {
    const heading = html("th", { scope: "row", title: study.groups[group] }, isolated(name), base(word, group));
    if (!word.labelled(group)) return html("tr", {}, heading, html("td", { colspan: senses.length + hasSteps }));
    const cells = senses.map(sense => html("td", {}, shareButton(word, sense, group, showOccurrences)));
    return html("tr", {}, heading, cells, hasSteps && stepCell(word.data.steps[group]));
  };
  const table = html("table", { class: "shares" }, html("thead", {}, head), html("tbody", {}, study.shortNames.map(row)));
  return html("div", { class: "scroll" }, table);
}

function base(word, group) {
  const found = word.data.found[group];
  const labelled = word.labelled(group);
  const text = labelled < found ? `${outOf(labelled, found)} labelled` : `${thousands(found)} in all`;
  return html("small", {}, found ? text : "does not occur");
}

function shareButton(word, sense, group, showOccurrences) {
  const count = sense.counts[group];
  const labelled = word.labelled(group);
  const interval = sense.intervals?.[group];
  const click = () => showOccurrences({ sense: sense.key, group });
  return html(
    "button",
    { class: "share", "data-focus": `share ${group} ${sense.key}`, click },
    html("b", {}, percent(count / labelled)),
    " ",
    html("small", {}, outOf(count, labelled), interval && [" ", html("span", {}, `(${range(...interval)})`)]),
    bar(count / labelled, sense, interval),
  );
}

function bar(share, sense, interval) {
  const [low, high] = interval ?? [];
  return svg(
    "svg",
    { class: "bar", "aria-hidden": "true" },
    svg("rect", { class: "track", width: "100%", height: "100%" }),
    svg("rect", { width: `${100 * share}%`, height: "100%", fill: sense.style.colour }),
    interval && svg("line", { x1: `${100 * low}%`, x2: `${100 * high}%`, y1: "50%", y2: "50%" }),
  );
}

function stepCell(step) {
  const [size, low, high] = step ?? [];
  return html("td", {}, step && [percent(size), " ", html("small", {}, `(${range(low, high)})`)]);
}

// For the list of words: all the senses in one bar.
function stackedBar(word, group) {
  let x = 0;
  const part = sense => {
    const width = (100 * sense.counts[group]) / Math.max(1, word.labelled(group));
    x += width;
    return svg("rect", { x: `${x - width}%`, width: `${width}%`, height: "100%", fill: sense.style.colour });
  };
  const track = svg("rect", { class: "track", width: "100%", height: "100%" });
  return svg("svg", { class: "bar", "aria-hidden": "true" }, track, word.senses.map(part));
}
