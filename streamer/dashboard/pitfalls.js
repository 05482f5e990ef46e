const FAILURES = {
  error: {title: "Error page", verb: "ends on an error page"},
  return: {title: "Quick return", verb: "sends people straight back"},
  loop: {title: "Loop", verb: "has people going in circles"},
  exit: {title: "Leaving before a goal", verb: "is where people leave, short of a goal,"},
};

views.pitfalls = site => [
  intro("Pitfalls", "Short paths that fail far more often than the site's norm: on an error page, by a quick return, in a loop" +
    (site.goals.length ? `, or by leaving before ${site.goals.join(" or ")}.` : ". Set goals to also see where people leave before reaching one.") +
    " The costliest come first."),
  site.pitfalls.length
    ? columns(site.pitfalls.map(each => pitfall(site, each)))
    : nothing("No pitfall found", "No path fails for at least five users, and clearly more often than the rest of the site."),
];

function pitfall(site, {path, failure, visits, failures, rate, norm, cost, came_from, looked_for, link_on}) {
  const {title, verb} = FAILURES[failure], isRedirect = failure === "error" && path.length === 1;
  return card(null,
    h("div.heading", h("h2", title), h("b.problem", `costs ${counted(cost, "visit")}`)),
    trail(path.map((page, at) => chip(site.label(page), at === path.length - 1 && "bad"))),
    h("p", `This ${verb} in `, h("b", percent(rate)), ` of ${number(visits)} visits. The site's norm is ${percent(norm)}.`),
    came_from.length > 0 && [h("h3", "Some came from"), h("div.chips", came_from.map(page => chip(site.label(page))))],
    looked_for !== null && [
      h("h3", isRedirect ? "Redirect to add" : "Link to add"),
      trail([chip(site.label(link_on)), chip(site.label(looked_for), "good")]),
      h("small", failure === "exit" ? "Those who did reach a goal went there next." : "That is where these visitors most often ended up."),
    ],
  );
}
