// The two views that only a server can give.
const REASONS = {
  "next-step": "often follows", rules: "is read along with", neighbours: "is where similar users went after", revisit: "was visited before",
  trending: "is much read just now", popular: "is much read", new: "is new",
};

const userLink = user => h("a", {href: `#user/${encodeURIComponent(user)}`}, user);
const clusterName = (site, cluster, otherwise) => Object.values(site.places ?? {}).find(place => place.cluster === cluster)?.name ?? otherwise;

function explained(site, items, onpick) {
  const cause = ({reason, because}) => {
    const cluster = because?.match(/^cluster (\d+)$/);
    if (cluster) return ["is in ", h("b", clusterName(site, Number(cluster[1]), because)), ", which similar users reached"];
    return because && reason !== "revisit" ? [`${REASONS[reason]} `, h("b", because)] : REASONS[reason] + (["next-step", "rules", "neighbours"].includes(reason) ? " a visited page" : "");
  };
  const page = item => onpick ? h("button.link", {onclick: () => onpick(item.page)}, titled(item.page, item.title)) : titled(item.page, item.title);
  return items.length ? table(items, [
    {name: "Page", cell: page},
    {name: "Why", cell: item => [h("small", `${item.reason}: `), cause(item)]},
    {name: "Score", cell: item => number(item.score, 3), isNumber: true},
  ]) : h("p.soft", "There is nothing to recommend.");
}

views.user = (site, user) => {
  const input = h("input", {value: user, placeholder: "A user's id", ariaLabel: "A user's id", required: true});
  const onsubmit = event => {
    event.preventDefault();
    location.hash = `user/${encodeURIComponent(input.value)}`;
  };
  const parts = h("div.stack");
  if (user) fill(parts, async () => oneUser(site, await ask(`v1/users/${encodeURIComponent(user)}`)));
  return [
    intro("One user", "Their hits, the clusters that they reached, their neighbours, and their list with its reasons."),
    card(null, h("form.controls", {onsubmit}, input, h("button", "Show")), later(async () => {
      const {users} = await ask("v1/users");
      return users.length > 0 && h("div.chips", h("span.soft", "For example:"), users.map(each => chip(userLink(each))));
    })),
    parts,
  ];
};

function oneUser(site, {stored, hits, sequence, neighbours, items}) {
  if (!stored) return nothing("No such user", "No hit is stored under this id. Those of the tracker start with visitor:.");
  const names = new Map(sequence.map(({cluster, page}) => [cluster, clusterName(site, cluster, page)]));
  const sessions = [...Map.groupBy(hits.filter(hit => hit.session), hit => hit.session)].reverse();
  const swatch = session => h("span.swatch", {style: `background: ${sessionColour(session)}`});
  return [
    card("Timeline", h("p", stored > hits.length ? `The latest ${number(hits.length)} of ` : "", `${counted(stored, "hit")}, in UTC, coloured by session. `,
      "Crosses are not counted: they failed, were left at once, or are a crawler's."), timeline(hits, names)),
    columns(
      card("Their list", explained(site, items)),
      h("div.stack",
        card("Clusters, in order of first visit", names.size ? trail([...names.values()].map(name => chip(name))) : h("p", "None.")),
        card("Neighbours", neighbours.length
          ? table(neighbours, [{name: "User", cell: each => userLink(each.user)}, figure("Similarity", each => each.similarity, value => number(value, 3))], {step: 5})
          : h("p", "None. A user needs min_clusters clusters, and others who share several of them.")),
      ),
    ),
    card("Sessions", table(sessions, [
      {name: "Began", cell: ([session, [first]]) => [swatch(session), moment(1000 * first.time)]},
      {name: "Pages", cell: ([, own]) => trail(own.slice(0, 30).map(hit => chip(hit.title || hit.page)))},
    ], {step: 5})),
  ];
}

const sessionColour = session => session ? COLOURS[session % COLOURS.length] : GREY;

function timeline(hits, names) {
  const lanes = new Map([...names].filter(([cluster]) => hits.some(hit => hit.cluster === cluster)).slice(-24));
  const values = hits.map(hit => ({
    time: 1000 * hit.time, when: second(1000 * hit.time), page: hit.page, status: hit.status, session: hit.session ?? "none",
    lane: lanes.get(hit.cluster) ?? "elsewhere", colour: sessionColour(hit.session), shape: hit.session ? "circle" : "cross",
  }));
  return chart(width => ({
    height: 20 * lanes.size + 40, data: {values}, mark: {type: "point", filled: true, size: 70, opacity: 0.85},
    encoding: {
      x: {field: "time", type: "temporal", title: null, scale: {type: "utc", padding: 12}, axis: {tickCount: Math.ceil(width / 150)}},
      y: {field: "lane", title: null, scale: {domain: [...new Set(lanes.values()), "elsewhere"]}, axis: {grid: true, labelLimit: width / 3}},
      color: {field: "colour", scale: null}, shape: {field: "shape", scale: null},
      tooltip: ["page", "when", "session", "status"].map(field => ({field})),
    },
  }));
}

views.playground = site => {
  const picked = [], [visit, found, list] = [h("div"), h("div"), h("div")];
  const search = h("input", {type: "search", placeholder: "Search pages", ariaLabel: "Search pages", oninput: find});
  const method = choice("Method", ["blend", "rules", "next-step", "neighbours", "trending", "popular"], draw);

  function pick(page) {
    picked.push(page);
    draw();
  }

  function find() {
    fill(found, async () => {
      const {pages} = await ask(`v1/pages?${new URLSearchParams({search: search.value})}`);
      return table(pages, [{cell: each => h("button.link", {onclick: () => pick(each.page)}, titled(each.page, each.title))}]);
    });
  }

  function draw() {
    const remove = at => ({title: "Remove", onclick: () => draw(picked.splice(at, 1))});
    visit.replaceChildren(picked.length ? trail(picked.map((page, at) => h("button.chip", remove(at), `${page} ×`))) : h("p.soft", "No page yet, so this is the list for anyone."));
    const query = new URLSearchParams([...picked.map(page => ["page", page]), ["method", method.value], ["explain", true]]);
    fill(list, async () => explained(site, (await ask(`v1/recommendations?${query}`)).items, pick));
  }

  find();
  draw();
  return [
    intro("Playground", "Pick pages as a stranger might visit them, and see the list that they would get. Nothing is recorded."),
    card("The visit so far", visit),
    columns(card("Pick a page", h("div.controls", search), found), card("The list", h("div.controls", method), list)),
  ];
};
