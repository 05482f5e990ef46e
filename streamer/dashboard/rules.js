views.rules = site => {
  const body = card(), levels = site.rules.length > 1 && choice("Level", site.rules.map(each => each.level), draw);

  function draw() {
    const {rows, all} = site.rules[levels ? levels.selectedIndex : 0];
    body.replaceChildren(
      h("h2", counted(all, "rule")),
      h("p", all > rows.length ? [`The ${number(rows.length)} that account for most beyond chance. `, h("code", "pagetrail export rules"), " has all."] : ""),
      table(rows, [
        {name: "With", cell: rule => [rule[0].map(site.page), h("b.narrow-only", `→ ${site.label(rule[1])}`)], by: rule => site.label(rule[0][0])},
        {name: "Also", cell: rule => site.page(rule[1]), by: rule => site.label(rule[1]), isMinor: true},
        figure(site.basket === "user" ? "Users" : "Sessions", rule => rule[2], number, {isMinor: true}),
        figure("Confidence", rule => rule[3], percent),
        figure("Lift", rule => rule[4], lift => number(lift, 1)),
      ], {words: rule => [...rule[0], rule[1]].map(site.words).join(" "), controls: levels}),
    );
  }

  draw();
  return [
    intro("Rules", `Confidence is the share of ${site.basket}s with the first pages that also have the other. Lift is how many times the usual share that is.`),
    body,
  ];
};
