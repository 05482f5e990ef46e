views.quality = site => [
  intro("Quality", "How often a list of ten named the page that a visitor went on to, knowing only what had happened before."),
  site.quality ? accuracy(site.quality) : nothing("Too little traffic to judge", "It takes some hundreds of page views."),
  card("The blend's weights", h("p", "How much each kind of signal counts. Signals overlap, so one can go below zero to offset another."), weights(site.weights)),
  card("Click-through", site.isLive ? later(async () => clicks(await ask("v1/feedback"))) : clicks(site.feedback)),
];

function accuracy({methods, queries, lists, showable}) {
  const values = methods.map(({method, hit_rate, interval}) => {
    const [low, high] = interval ?? [hit_rate, hit_rate];
    return {method, hit_rate, low, high, colour: method === "blend" ? COLOURS[0] : GREY};
  }).sort((a, b) => b.hit_rate - a.hit_rate);
  const share = field => ({field, type: "quantitative", title: null, axis: {format: ".0%", grid: true}});
  return columns(
    card("Hit rate", h("p", `On the newest ${counted(queries, "step")}, which the fit held out. Lines are 95% intervals.`), chart(() => ({
      height: 220, data: {values}, encoding: {y: {field: "method", sort: null, title: null, scale: {paddingInner: 0.3}}},
      layer: [
        {mark: {type: "bar", cornerRadiusEnd: 3}, encoding: {x: share("hit_rate"), color: {field: "colour", scale: null}}},
        {mark: {type: "rule", color: "#17222e"}, encoding: {x: share("low"), x2: {field: "high"}}},
      ],
    }))),
    card("The blend and each method alone",
      h("p", `MRR also rewards a high place. Coverage is the share of the ${number(showable)} pages that may be shown which are in any of ${number(lists)} lists.`),
      table(methods, [
        {name: "Method", cell: each => each.method === "blend" ? h("b", each.method) : each.method},
        figure("Hit rate", each => each.hit_rate, percent),
        figure("MRR", each => each.mrr, mrr => number(mrr, 3)),
        figure("Coverage", each => each.coverage, percent),
      ], {sorted: "Hit rate"})),
  );
}

function weights(signals) {
  const stages = {midst: "during a visit", start: "at its start"};
  const values = signals.toSorted((a, b) => b.midst - a.midst).flatMap(each =>
    Object.entries(stages).map(([key, stage]) => ({signal: each.signal, stage, weight: each[key]})));
  return chart(width => ({
    height: 26 * signals.length, data: {values}, mark: "bar",
    encoding: {
      y: {field: "signal", sort: null, title: null, axis: {labelLimit: width / 2}}, yOffset: {field: "stage", sort: null},
      x: {field: "weight", type: "quantitative", title: null, axis: {grid: true}}, color: {field: "stage", sort: null, legend: {columns: width < 500 ? 1 : 2}},
      tooltip: [{field: "signal"}, {field: "stage"}, {field: "weight", format: ".2f"}],
    },
  }));
}

function clicks({rates = [], ab_tests = []} = {}) {
  const exactly = share => share === null ? "" : `${number(100 * share, 2)}%`;
  const verdict = ({arms, difference, interval, better}) => h("p", h("b", `${arms[1].method} against ${arms[0].method}: `), interval
    ? `a difference of ${exactly(difference)} in clicks a list, with a 95% interval of ${interval.map(exactly).join(" to ")}. ` +
      (better ? `${better} is better.` : "Neither is shown to be better.")
    : "too few users have clicked to tell.");
  return rates.length ? [
    ...ab_tests.map(verdict),
    table(rates, [
      {name: "Method", cell: each => each.method}, {name: "Reason", cell: each => each.reason},
      figure("Shown", each => each.shown), figure("Clicks", each => each.clicks), figure("Rate", each => each.rate, exactly),
    ]),
  ] : h("p", "No feedback yet. ", h("code", "<pagetrail-links>"), " reports what is shown and clicked, and so can a service.");
}
