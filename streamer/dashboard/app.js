// A report carries its data. Without any, the page is a server's, and asks for them.
const embedded = JSON.parse(document.getElementById("data").textContent), main = document.querySelector("main");
const TABS = ["Overview", "Clusters", "Rules", "Pitfalls", "Groups", "Quality"], LIVE_TABS = ["User", "Playground"];

async function ask(path) {
  const token = sessionStorage.getItem("token");
  const reply = await fetch(path, {headers: token ? {Authorization: `Bearer ${token}`} : {}}), body = await reply.json();
  if (!reply.ok) throw Object.assign(Error(body.error), {status: reply.status});
  return body;
}

function siteOf(data) {
  const {pages, titles} = data;
  return {
    ...data,
    isLive: !embedded,
    page: at => titled(pages[at], titles[at]),
    label: at => titles[at] || pages[at],
    words: at => `${pages[at]} ${titles[at]}`,
  };
}

function login(refusal) {
  const input = h("input", {type: "password", ariaLabel: "Admin token", placeholder: "Admin token", pattern: "[!-~]+", required: true});
  const onsubmit = event => {
    event.preventDefault();
    sessionStorage.setItem("token", input.value);
    show();
  };
  const why = refusal.status === 403 ? refusal.message : sessionStorage.getItem("token") && "That is not the admin token.";
  return card("Log in", h("p", "The token is kept until this tab is closed."), h("form.controls", {onsubmit}, input, h("button", "Log in")), why && h("p.problem", why));
}

function unlearned(site) {
  const advice = site.isLive
    ? ["Add the script tag to a page, send hits to ", h("code", "POST /v1/hits"), ", or run ", h("code", "pagetrail import access.log"), ". These views fill after the next batch job."]
    : "No hit of this site counts as a page view.";
  return [nothing("Nothing to show yet", advice), site.isLive ? running() : dropped(site)];
}

async function view(tab, argument) {
  const site = siteOf(embedded ?? await ask("v1/insights")), {traffic} = site;
  const span = traffic?.hits && [...new Set([day(traffic.first_ms), day(traffic.last_ms)])].join(" to ");
  document.title = `${site.site} · Pagetrail`;
  document.getElementById("about").textContent = [site.site, span, span && site.isLive && `as of ${moment(site.made_ms)} UTC`].filter(Boolean).join(" · ");
  return span || LIVE_TABS.includes(tab) ? views[tab.toLowerCase()](site, decodeURIComponent(argument)) : unlearned(site);
}

function show() {
  const [wanted, argument = ""] = location.hash.slice(1).split("/"), tabs = embedded ? TABS : [...TABS, ...LIVE_TABS];
  const tab = tabs.find(each => each.toLowerCase() === wanted) ?? tabs[0];
  document.querySelector("nav").replaceChildren(...tabs.map(each =>
    h("a", {href: `#${each.toLowerCase()}`, ariaCurrent: each === tab ? "page" : null}, each)));
  fill(main, () => view(tab, argument).catch(error => [401, 403].includes(error.status) ? login(error) : Promise.reject(error)));
}

addEventListener("hashchange", show);
show();
