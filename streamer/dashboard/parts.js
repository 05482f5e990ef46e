// What the views are built from. Text only ever becomes text nodes, so nothing in a page's name can run.
const views = {};

function h(tag, ...children) {
  const [name, ...classes] = tag.split("."), element = document.createElement(name);
  element.classList.add(...classes);
  for (const child of children.flat(Infinity)) {
    if (child?.constructor === Object) Object.assign(element, child);
    else if (child || child === 0) element.append(child);
  }
  return element;
}

// Making a format takes far longer than using it.
const DECIMALS = [0, 1, 2, 3].map(digits => new Intl.NumberFormat("en", {minimumFractionDigits: digits, maximumFractionDigits: digits}));
const number = (value, digits = 0) => DECIMALS[digits].format(value);
const percent = share => `${number(100 * share, share > 0 && share < 0.0995 ? 1 : 0)}%`;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const [day, moment, second] = [undefined, "short", "medium"].map(timeStyle =>
  new Intl.DateTimeFormat("en-GB", {timeZone: "UTC", dateStyle: "medium", timeStyle}).format);
const shortened = (text, most) => text.length > most ? `${text.slice(0, most - 1)}…` : text;

const card = (title, ...children) => h("section.card", title && h("h2", title), ...children);
const columns = (...cards) => h("div.columns", ...cards);
const intro = (title, text) => h("div.intro", h("h1", title), h("p", text));
const nothing = (title, ...text) => h("section.card.empty", h("h2", title), h("p", ...text));
const tiles = figures => h("dl.tiles", Object.entries(figures).map(([name, value]) => h("div", h("dt", name), h("dd", value))));
const chip = (text, kind) => h(kind ? `span.chip.${kind}` : "span.chip", text);
const trail = chips => h("ol.chips.trail", chips.map(each => h("li", each)));
const titled = (page, title) => h("span.page", title || page, title && h("small", page));
const choice = (label, options, onchange) => h("select", {ariaLabel: label, onchange}, options.map(each => h("option", each)));

function bar(text, share) {
  const filled = h("i");
  filled.style.width = `${100 * share}%`;
  return [text, h("span.bar", filled)];
}

// A column is {name, cell, by, isNumber, isMinor}. One with `by` can be sorted on. `words` gives a row's text to search.
function table(rows, heads, {words, step = 25, sorted, controls} = {}) {
  let shown = step, falling = true;
  const body = h("div"), search = words && h("input", {type: "search", placeholder: "Search", ariaLabel: "Search"});
  const texts = words && new Map(rows.map(row => [row, words(row).toLowerCase()]));
  const styled = (tag, head) => tag + (head.isNumber ? ".number" : "") + (head.isMinor ? ".wide-only" : "");

  function heading(head) {
    const onclick = () => {
      [sorted, falling] = [head.name, sorted === head.name ? !falling : !!head.isNumber];
      draw();
    };
    const ariaSort = sorted === head.name ? (falling ? "descending" : "ascending") : null;
    return h(styled("th", head), {ariaSort}, head.by ? h("button", {onclick}, head.name) : head.name);
  }

  function draw() {
    const wanted = search ? search.value.toLowerCase().split(/\s+/) : [], by = heads.find(head => head.name === sorted)?.by;
    const found = rows.filter(row => wanted.every(word => texts.get(row).includes(word)));
    if (by) found.sort((a, b) => ((by(a) > by(b)) - (by(a) < by(b))) * (falling ? -1 : 1));
    const more = () => {
      shown += 4 * step;
      draw();
    };
    body.replaceChildren(h("div",
      found.length ? h("div.scroll", h("table",
        heads.some(head => head.name) && h("thead", h("tr", heads.map(heading))),
        h("tbody", found.slice(0, shown).map(row => h("tr", heads.map(head => h(styled("td", head), head.cell(row)))))),
      )) : h("p.soft", search?.value ? "Nothing matches." : "None."),
      found.length > shown && h("button.more", {onclick: more}, `Show more of ${number(found.length)}`),
    ));
  }

  if (search) search.oninput = draw;
  draw();
  return h("div", search && h("div.controls", search, controls), body);
}

const figure = (name, by, spelt = number, more) => ({name, by, cell: row => spelt(by(row)), isNumber: true, ...more});

// From pairs of a label and an amount.
function ranking(pairs, spelt = number) {
  const most = Math.max(...pairs.map(([, amount]) => amount), 1);
  return table(pairs, [{cell: ([label]) => label}, {cell: ([, amount]) => bar(spelt(amount), amount / most), isNumber: true}]);
}

// Fills an element with what `make` gives, unless a later call has overtaken this one.
async function fill(element, make) {
  const turn = element.turn = Symbol();
  const made = await make().catch(error => h("p.problem", {role: "alert"}, error.message));
  if (element.turn === turn) element.replaceChildren(...[made].flat().filter(Boolean));
}

function later(make) {
  const element = h("div", h("p.soft", "Loading…"));
  fill(element, make);
  return element;
}

const COLOURS = ["#0b6aa8", "#e08a00", "#0c9b72", "#c8639b", "#4fb0e5", "#7a5fc0", "#8c6d31", "#93b51c"], GREY = "#a3afba";
const AXIS = {labelColor: "#5a6876", titleColor: "#5a6876", labelFontSize: 12, titleFontWeight: 400, gridColor: "#edf0f3"};
const THEME = {
  font: "system-ui, sans-serif", view: {stroke: null}, mark: {color: COLOURS[0]}, range: {category: COLOURS},
  axis: {...AXIS, domain: false, ticks: false, labelPadding: 6}, axisX: {grid: false}, axisQuantitative: {tickCount: 5},
  legend: {orient: "top", title: null, labelFontSize: 12},
};

// `specFor` gives a Vega-Lite spec for a width. Its expressions are interpreted, since the page allows no eval.
function chart(specFor) {
  const element = h("div.chart"), autosize = {type: "fit-x", contains: "padding"};
  let drawnAt, drawn;
  new ResizeObserver(async () => {
    const width = element.clientWidth;
    if (width === drawnAt) return;
    drawnAt = width;
    (await drawn)?.finalize();
    const options = {actions: false, renderer: "svg", ast: true, config: THEME, defaultStyle: false};
    drawn = width ? vegaEmbed(element, {width, autosize, ...specFor(width)}, options) : null;
  }).observe(element);
  return element;
}
