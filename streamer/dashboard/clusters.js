views.clusters = site => {
  const clusters = Object.values(site.places).filter(place => "cluster" in place);
  const name = place => site.places[place].name;
  const pagesOf = place => h("details", h("summary", place.name), table(place.pages, [
    {cell: ([page]) => site.page(page)}, {cell: ([, sessions]) => number(sessions), isNumber: true},
  ]));
  return [
    intro("Clusters", "A cluster is a set of pages that are read in the same sessions."),
    site.map.length > 1 && card("The most visited parts of the site",
      h("p", "Blue is a cluster, and grey a page that is in none. Size is sessions. Arrows are the main flows, and nearness follows from all flows."),
      chart(width => mapOf(site, width))),
    columns(
      card(counted(site.clusters, "cluster"), clusters.length ? [
        h("p", site.clusters > clusters.length ? `The ${clusters.length} most visited. ` : "", "A score is higher for a cluster that fewer users reach. Open one for its most visited pages."),
        table(clusters, [
          {name: "Cluster", cell: pagesOf, by: place => place.name},
          figure("Pages", place => place.size),
          figure("Score", place => place.score, score => number(score, 2)),
          figure("Sessions", place => place.sessions),
        ], {sorted: "Sessions", step: 15, words: place => place.name + place.pages.map(([page]) => site.words(page)).join()}),
      ] : h("p", "No pages are read together often enough yet. A lower cluster_threshold gives more.")),
      card("Main flows", h("p", "Sessions that went from one to the other, and their share of those that reached the first."), table(site.flows, [
        {name: "From", cell: flow => name(flow.source)},
        {name: "To", cell: flow => name(flow.target)},
        figure("Sessions", flow => flow.sessions),
        figure("Share", flow => flow.sessions / site.places[flow.source].sessions, percent),
      ], {sorted: "Sessions", step: 10})),
    ),
  ];
};

function mapOf(site, width) {
  const isNarrow = width < 600, count = Math.min(site.map.length, Math.round(width / 28));
  const height = isNarrow ? 520 : Math.min(240 + 10 * count, 600);
  const nodes = site.map.slice(0, count).map((point, at) => {
    const {name, sessions, size = 1, cluster, pages: [[first]]} = site.places[at], label = shortened(name, isNarrow ? 18 : 26);
    const radius = 4 + (isNarrow ? 18 : 26) * Math.sqrt(sessions / site.places[0].sessions), [x, y] = isNarrow ? point.toReversed() : point;
    const reach = {x: Math.max(radius, 3.3 * label.length) + 5, y: radius + 12};
    return {name, first: site.pages[first], label, sessions, pages: size, radius, reach, x: x * width, y: y * height, colour: cluster === undefined ? GREY : COLOURS[0]};
  });
  pushApart(nodes, {x: width, y: height});
  const flows = site.flows.filter(flow => nodes[flow.source] && nodes[flow.target]).map(({source, target, sessions}) => {
    const [from, to] = [nodes[source], nodes[target]], angle = Math.atan2(to.y - from.y, to.x - from.x);
    // Each keeps to its own side, so that the two directions do not cover each other.
    const [dx, dy] = [Math.cos(angle), Math.sin(angle)], at = (node, along) => [node.x + dx * along - 3 * dy, node.y + dy * along + 3 * dx];
    const [[x, y], [x2, y2]] = [at(from, from.radius), at(to, -to.radius - 7)], weight = Math.sqrt(sessions / site.flows[0].sessions);
    return {from: from.name, to: to.name, sessions, x, y, x2, y2, angle: angle * 180 / Math.PI + 90, stroke: 0.5 + 4.5 * weight, head: 35 + 130 * weight};
  });
  const raw = field => ({field, type: "quantitative", scale: null, axis: null, legend: null});
  const sessions = {field: "sessions", format: ","}, pale = "#a9c4d8";
  const values = nodes.map(node => ({...node, area: 4 * node.radius ** 2, below: node.y + node.radius + 9}));
  const label = more => ({data: {values}, mark: {type: "text", fontSize: 11.5, ...more}, encoding: {x: raw("x"), y: raw("below"), text: {field: "label"}}});
  return {height, padding: 0, autosize: "none", layer: [
    {data: {values: flows}, mark: {type: "rule", color: pale}, encoding: {
      x: raw("x"), y: raw("y"), x2: {field: "x2"}, y2: {field: "y2"}, strokeWidth: raw("stroke"), tooltip: [{field: "from"}, {field: "to"}, sessions],
    }},
    {data: {values: flows}, mark: {type: "point", shape: "triangle", filled: true, opacity: 1, color: pale}, encoding: {
      x: raw("x2"), y: raw("y2"), angle: raw("angle"), size: raw("head"),
    }},
    {data: {values}, mark: {type: "circle", opacity: 0.92, stroke: "white"}, encoding: {
      x: raw("x"), y: raw("y"), size: raw("area"), fill: {field: "colour", scale: null}, tooltip: [{field: "name"}, {field: "first", title: "most visited"}, {field: "pages"}, sessions],
    }},
    label({fill: "white", stroke: "white", strokeWidth: 3, aria: false}),
    label({fill: "#17222e"}),
  ]};
}

// Until no two labelled nodes overlap, each time along the axis on which that takes least.
function pushApart(nodes, size) {
  for (let round = 0; round < 200; round++) {
    nodes.forEach((one, at) => {
      for (const other of nodes.slice(0, at)) {
        const overlap = axis => one.reach[axis] + other.reach[axis] - Math.abs(one[axis] - other[axis]);
        const axis = overlap("x") < overlap("y") ? "x" : "y", step = Math.max(overlap(axis), 0) * (one[axis] < other[axis] ? -0.55 : 0.55);
        one[axis] += step;
        other[axis] -= step;
      }
    });
    for (const node of nodes) {
      for (const axis of "xy") node[axis] = Math.min(Math.max(node[axis], node.reach[axis]), size[axis] - node.reach[axis] - 6);
    }
  }
}
