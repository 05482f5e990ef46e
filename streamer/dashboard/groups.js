views.groups = site => {
  const {groups} = site, name = place => site.places[place].name, rest = 1 - groups.reduce((sum, group) => sum + group.share, 0);
  const usual = site.traffic.sessions / site.traffic.users;
  const described = group => card(null,
    h("div.heading", h("h2", group.name), h("b", percent(group.share))),
    h("p.soft", `${counted(group.users, "user")} · ${number(group.pages_a_session, 1)} pages a session`,
      usual > 1.05 && ` · ${number(group.sessions_a_user, 1)} sessions each, against the site's ${number(usual, 1)}`),
    table(group.marks, [
      {name: "Sessions that reach", cell: mark => name(mark.place)},
      {name: "Theirs", cell: mark => h("b", percent(mark.share)), isNumber: true},
      {name: "Others'", cell: mark => percent(mark.others), isNumber: true},
    ]),
    group.order.length > 1 && [h("h3", "Typical order"), trail(group.order.map(place => chip(name(place))))],
  );
  return [
    intro("Visitor groups", "Users who keep to the same parts of the site. A group is shown only if half of a user's visits tells of their other half."),
    ...groups.length ? [
      card("Share of users", ranking([...groups.map(group => [group.name, 100 * group.share]), ...rest > 0.001 ? [[h("span.soft", "In no group"), 100 * rest]] : []],
        share => percent(share / 100))),
      columns(groups.map(described)),
    ] : [nothing("No groups found", "What some of a user's visits say about their others is no more than chance, or there are too few users to tell.")],
  ];
};
