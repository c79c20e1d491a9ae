// Making elements, and putting users' text and figures into them. No string is ever read as markup.

const study = JSON.parse(document.getElementById("study").textContent);

const DIRECTION_MARKS = /[\u202a-\u202e\u2066-\u2069]/g;
const RIGHT_TO_LEFT = "[\\p{Script=Arabic}\\p{Script=Hebrew}\\p{Script=Syriac}\\p{Script=Thaana}\\p{Script=Nko}\\p{Script=Adlam}]";
const IS_RIGHT_TO_LEFT = new RegExp(RIGHT_TO_LEFT, "u");
const RIGHT_TO_LEFT_RUN = new RegExp(`(${RIGHT_TO_LEFT}(?:[\\p{M} _\\u200c\\u200d-]*${RIGHT_TO_LEFT})*\\p{M}*)`, "u");

// An attribute whose value is a function is a listener, and one that is false or null is left out.
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value !== null) element.setAttribute(name, value);
  }
  return refill(element, children);
}

function refill(element, ...children) {
  const present = children.flat(Infinity).filter(Boolean);
  // A mark that overrides the direction would show the text after it backwards.
  element.replaceChildren(...present.map(child => (child.replace ? child.replace(DIRECTION_MARKS, "") : child)));
  return element;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// A name in any script, which cannot change places with what stands beside it.
function isolated(text) {
  return html("bdi", {}, text);
}

// One of our sentences, which may quote names that are written from right to left.
function prose(text) {
  return text.split(RIGHT_TO_LEFT_RUN).map((part, index) => (index % 2 ? isolated(part) : part));
}

function joined(items, separator) {
  return items.flatMap((item, index) => (index ? [separator, item] : [item]));
}

function thousands(n) {
  return n.toLocaleString("en");
}

// A half goes to the even number, as it does in the terminal and the findings.
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0, roundingMode: "halfEven" });

function percent(share) {
  return `${WHOLE.format(100 * share)}%`;
}

function range(low, high) {
  return `${WHOLE.format(100 * low)}–${percent(high)}`;
}

function outOf(n, base) {
  return `${thousands(n)} of ${thousands(base)}`;
}

function sum(numbers) {
  return numbers.reduce((total, n) => total + n, 0);
}

// A control that is drawn anew has the `data-focus` of the one that it replaces.
function keepingFocus(container, redraw) {
  const key = container.contains(document.activeElement) && document.activeElement.dataset.focus;
  redraw();
  if (key) container.querySelector(`[data-focus="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}
