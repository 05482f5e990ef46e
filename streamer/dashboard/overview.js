views.overview = site => {
  const {traffic} = site;
  return [
    card(null, tiles({
      "page views": number(traffic.hits),
      "sessions": number(traffic.sessions),
      "users": number(traffic.users),
      "come back": percent(traffic.returning / traffic.users),
      "pages a session": number(traffic.hits / traffic.sessions, 1),
      "different pages": number(traffic.pages),
    })),
    site.isLive && running(),
    card("What stands out", h("ul.findings", [...findings(site)].map(([view, ...text]) =>
      h("li", h("a", {href: `#${view.toLowerCase()}`}, view), h("span", ...text))))),
    card(`Traffic by ${traffic.period.name}`, h("p", `In UTC. The last ${traffic.period.name} is not whole.`), overTime(traffic)),
    columns(
      card("Pages in a session", histogram(traffic.by_pages, traffic.sessions)),
      card("Time from a session's first page to its last", histogram(traffic.by_time, traffic.sessions)),
    ),
    columns(
      card("Most visited pages", h("p", "Sessions."), ranking(site.top_pages.map(([page, n]) => [site.page(page), n]))),
      dropped(site),
    ),
  ];
};

function* findings(site) {
  const [pitfall] = site.pitfalls, [flow] = site.flows, bold = text => h("b", shortened(text, 70));
  const clarity = ({share, marks: [mark]}) => share ** 0.25 * (mark.share - mark.others);
  const [group] = site.groups.toSorted((a, b) => clarity(b) - clarity(a));
  const rule = site.rules[0].rows.find(([antecedent, , , confidence, lift]) => antecedent.length === 1 && lift >= 2 && confidence >= 0.2);
  const [blend, popular] = ["blend", "popular"].map(name => site.quality?.methods.find(each => each.method === name));
  const {sessions, by_pages: [[, single]]} = site.traffic, [top] = site.top_pages;
  if (top) {
    yield ["Traffic", bold(site.label(top[0])), ` is in ${percent(top[1] / sessions)} of sessions, more than any other page. `,
      `${percent(single / sessions)} of sessions end after one page.`];
  }
  if (pitfall) {
    yield ["Pitfalls", bold(pitfall.path.map(site.label).join(" → ")), ` ${FAILURES[pitfall.failure].verb} in `,
      `${number(pitfall.failures)} of ${number(pitfall.visits)} visits. `,
      site.pitfalls[1] ? `It is the costliest of ${site.pitfalls.length}.` : ""];
  }
  if (group) {
    const usual = site.traffic.sessions / site.traffic.users, differs = Math.abs(Math.log(group.sessions_a_user / usual)) > 0.4;
    yield ["Groups", site.groups[1] ? `There are ${site.groups.length}. The clearest` : "One group", `, ${percent(group.share)} of users, leans to `, bold(group.name),
      differs ? `. They have ${number(group.sessions_a_user, 1)} sessions each, against the site's ${number(usual, 1)}.` : "."];
  }
  if (flow) {
    const [from, to] = [flow.source, flow.target].map(place => site.places[place].name);
    yield ["Clusters", "The busiest way is from ", bold(from), " to ", bold(to), `, in ${counted(flow.sessions, "session")}.`];
  }
  if (rule) {
    const [[from], to, , confidence, lift] = rule;
    yield ["Rules", `${percent(confidence)} of ${site.basket}s with `, bold(site.label(from)), " also have ", bold(site.label(to)),
      `, ${number(lift, 1)} times the usual share.`];
  }
  if (blend) {
    yield ["Quality", "A list of ten named the next page ", bold(percent(blend.hit_rate)),
      ` of the time on the newest traffic. The most popular pages did so ${percent(popular.hit_rate)} of the time.`];
  }
  if (!pitfall) yield ["Pitfalls", "No path fails far more often than the rest of the site."];
  if (!group) yield ["Groups", "No groups of visitors can be told from chance."];
}

function overTime({series, period}) {
  const names = ["page views", "sessions", "users"], last = series.hits.length - 1;
  const periods = series.hits.map((hits, at) => {
    const time = period.first_ms + at * period.ms;
    return {time, from: moment(time), "page views": hits, sessions: series.sessions[at], users: series.users[at]};
  });
  const lines = (some, isWhole) => names.flatMap(name => some.map(each => ({name, time: each.time, count: each[name], isWhole})));
  return chart(width => ({
    height: 220,
    encoding: {x: {field: "time", type: "temporal", title: null, scale: {type: "utc"}, axis: {tickCount: Math.ceil(width / 130)}}},
    layer: [{
      data: {values: [...lines(periods.slice(0, last), true), ...lines(periods.slice(-2), false)]},
      mark: {type: "line", point: last <= 40},
      encoding: {
        y: {field: "count", type: "quantitative", title: null, axis: {format: ",d", tickMinStep: 1}},
        color: {field: "name", type: "nominal", sort: names},
        // Sessions and users are often the same, and then one shows from behind the other.
        strokeWidth: {condition: {test: {field: "name", equal: "sessions"}, value: 2.8}, value: 1.5},
        strokeDash: {field: "isWhole", legend: null, scale: {domain: [true, false], range: [[1, 0], [2, 3]]}},
      },
    }, {
      data: {values: periods}, mark: {type: "rule", opacity: 0, strokeWidth: Math.min(width / periods.length, 20), aria: false},
      encoding: {tooltip: [{field: "from"}, ...names.map(field => ({field, format: ","}))]},
    }],
  }));
}

function histogram(bins, all) {
  const most = Math.max(...bins.map(([, sessions]) => sessions));
  return h("div.histogram", bins.map(([bin, sessions]) => h("div", {title: counted(sessions, "session")},
    h("b", percent(sessions / all)), h("i", {style: `height: ${120 * sessions / most}px`}), h("small", bin))));
}

function dropped({dropped = {}, uncounted = {}}) {
  const causes = Object.entries({...dropped, ...uncounted}).sort((a, b) => b[1] - a[1]);
  return card("What was not counted", causes.length ? [h("p", "Lines or hits, by cause."), ranking(causes)] : h("p", "Everything was."));
}

// Redrawn for as long as it is on the page.
function running() {
  const element = h("div.columns"), megabytes = bytes => `${number(bytes / 1e6, 1)} MB`;
  const age = seconds => seconds < 120 ? `${seconds} s` : seconds < 7200 ? `${number(seconds / 60)} min` : `${number(seconds / 3600)} h`;
  const draw = async () => {
    const status = await ask("v1/status"), {used, limit} = status.redis_memory_bytes;
    const kinds = Object.entries(status.memory_bytes).slice(0, 5).map(([kind, bytes]) => [kind.replaceAll("_", " "), bytes]);
    return [
      card("Now", h("p", status.newest_hit ? `The newest hit is of ${moment(Date.parse(status.newest_hit))} UTC.` : "No hit has arrived."), tiles({
        "hits stored": number(status.hits),
        "messages behind": status.lag === null ? (status.has_kafka ? "unknown" : "0") : number(status.lag),
        "lists waiting": number(status.waiting.dirty_users),
        "age of the model": status.model?.age_seconds == null ? "none" : age(status.model.age_seconds),
        [status.has_kafka ? "workers" : "worker: this server"]: status.has_kafka ? status.workers ?? "unknown" : 1,
      })),
      card("Redis memory", h("p", `${megabytes(used)} in use, of ${megabytes(limit)}. This site's largest parts:`), ranking(kinds, megabytes)),
    ];
  };
  (async () => {
    do {
      if (!document.hidden) await fill(element, draw);
      await new Promise(wake => setTimeout(wake, 2000));
    } while (element.isConnected);
  })();
  return element;
}
