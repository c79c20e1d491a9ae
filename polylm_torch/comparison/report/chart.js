// A word's senses over time. chart.py has decided the places, the runs, the ticks and the styles.

const MARKERS = {
  circle: "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
  square: "M-3.5-3.5h7v7h-7z",
  up: "M0-4.8l4.6 8.3h-9.2z",
  diamond: "M0-5l5 5l-5 5l-5-5z",
  down: "M0 4.8l4.6-8.3h-9.2z",
  plus: "M-1.6-4.6h3.2v3h3v3.2h-3v3h-3.2v-3h-3v-3.2h3z",
  star: "M0-5.5l1.6 3.5l3.8.4l-2.9 2.6l.8 3.8l-3.3-1.9l-3.3 1.9l.8-3.8l-2.9-2.6l3.8-.4z",
  cross: "M0-1.4l3-3l1.4 1.4l-3 3l3 3l-1.4 1.4l-3-3l-3 3l-1.4-1.4l3-3l-3-3l1.4-1.4z",
};

// It is drawn, and no background, so that it prints.
function swatch(sense) {
  const marker = svg("path", { d: MARKERS[sense.style.marker], fill: sense.style.colour });
  return svg("svg", { class: "swatch", viewBox: "-6 -6 12 12", "aria-hidden": "true" }, marker);
}

function legend(word, redraw) {
  const key = sense => {
    const isPressed = word.singledOut === sense.key;
    const click = () => {
      word.singledOut = isPressed ? null : sense.key;
      redraw();
    };
    const attributes = { "aria-pressed": String(isPressed), "data-focus": `key ${sense.key}`, click };
    return html("button", attributes, swatch(sense), isolated(sense.label));
  };
  return html("div", { class: "legend", role: "group", "aria-label": "Single out a sense" }, word.senses.map(key));
}

function timeline(word, showOccurrences) {
  const isFaded = sense => word.singledOut !== null && word.singledOut !== sense.key;
  // The commonest is drawn last, so on top, unless another is singled out.
  const senses = [...word.senses].reverse().sort((a, b) => isFaded(b) - isFaded(a));
  const curves = senses.map(sense => {
    const attributes = { class: isFaded(sense) ? "curve faded" : "curve", color: sense.style.colour };
    return svg("g", attributes, curve(word, sense, showOccurrences));
  });
  const label = `The shares of the senses of ${word.data.word} over time. The table below has the figures.`;
  const isCrowded = word.data.runs.flat().length > 30;
  return svg("svg", { class: isCrowded ? "timeline crowded" : "timeline", role: "img", "aria-label": label }, axes(), curves);
}

function axes() {
  const levels = [0, 25, 50, 75, 100].map(y => [
    svg("line", { class: "level", x1: 0, x2: "100%", y1: `${y}%`, y2: `${y}%` }),
    svg("text", { x: -16, y: `${y}%`, dy: ".3em", "text-anchor": "end" }, `${100 - y}%`),
  ]);
  const ticks = Object.entries(study.ticks).map(([width, named]) => {
    const isSlanted = Math.max(...named.map(([name]) => name.length)) > 10;
    const tick = ([name, x]) => {
      const level = { y: 22, "text-anchor": "middle" };
      const slanted = { "text-anchor": "end", transform: "translate(0 16) rotate(-25)" };
      const text = svg("text", isSlanted ? slanted : level, name);
      return svg("svg", { x: `${100 * x}%`, y: "100%" }, svg("line", { class: "level", y2: 6 }), text);
    };
    return svg("g", { class: `tick ${width}${isSlanted ? " slanted" : ""}` }, named.map(tick));
  });
  return [levels, ticks];
}

// Lines are in a space of 100 by 100, which is stretched. Markers are not, so that they keep their shape.
function curve(word, sense, showOccurrences) {
  const x = group => 100 * (study.places[group] + sense.style.aside / study.groups.length);
  const y = share => 100 * (1 - share);
  const share = group => sense.counts[group] / word.labelled(group);
  const groups = word.data.runs.flat();
  const lines = word.data.runs.map(run => `M${run.map(group => `${x(group)} ${y(share(group))}`).join("L")}`);
  const whisker = group => `M${x(group)} ${sense.intervals[group].map(y).join("V")}`;
  const stretched = svg(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
    sense.intervals && svg("path", { class: "whiskers", d: groups.map(whisker).join("") }),
    svg("path", { class: "line", d: lines.join("") }),
  );
  const point = group => {
    const click = () => showOccurrences({ sense: sense.key, group });
    // A tooltip for each of thousands of points would slow the page's opening.
    const pointerenter = ({ currentTarget }) => {
      const counts = outOf(sense.counts[group], word.labelled(group));
      const tip = `\u200e${sense.label}\u200e, ${study.groups[group]}\u200e: ${percent(share(group))}, ${counts}`;
      if (!currentTarget.querySelector("title")) currentTarget.append(svg("title", {}, tip));
    };
    const place = { class: "point", x: `${x(group)}%`, y: `${y(share(group))}%`, click, pointerenter };
    return svg("svg", place, svg("path", { d: MARKERS[sense.style.marker] }));
  };
  return [stretched, groups.map(point)];
}
