// The tracker, and the element <pagetrail-links>. It is served without comments and spaces, and must then be under 3 KB.
// Names are kept as they are, which is why they are short and `const` is not used.
(() => {
  let {dataset: data, src} = document.currentScript, all = new Set, KEY = "pagetrail",
    user = data.user, may = data.consent != "false", visitor, way, last, file,
    status = performance.getEntriesByType("navigation")[0]?.responseStatus,
    make = tag => document.createElement(tag),
    ask = (path, init) => fetch(new URL(path, data.server || src), init),

    // As text/plain, this needs no preflight. A server that is away must not disturb the page.
    send = what => visitor && ask("collect", {
      method: "POST", keepalive: 1, body: JSON.stringify({visitor, ...what})
    }).catch(() => {}),

    view = anew => {
      let here = location.pathname + location.search;
      if (document.prerendering || here == last && !anew) return;
      if (last && last != here) status = 0;
      last = here;
      // The way here goes into storage and into a query, which a proxy may log.
      way = [here = here.replace(/\?.*(token|secret|password|\b(key|code|email|sig))=.*/i, "")];
      visitor = "";
      try {
        if (may && !navigator.globalPrivacyControl && !data.related) {
          let [id, was, tag, ...old] = JSON.parse(localStorage[KEY] || "[]");
          // After a logout the old id is still that user's. A page without data-user is one, if the last had it.
          if (was && was != user && (tag || user !== undefined)) id = was = old.length = 0;
          id ||= crypto.getRandomValues(new Uint32Array(4)).join("-");
          way = [...old.filter(page => page != here && !page[999]), here].slice(-5);
          localStorage[KEY] = JSON.stringify([id, user || was, data.user, ...way]);
          visitor = id
        }
      } catch {} // Storage is blocked.
      send({page: location.origin + last, user, status});
      for (let box of all) box.isConnected ? box.load() : all.delete(box)
    },

    live = async box => {
      let q = new URLSearchParams(way.map(page => ["page", page]));
      for (let {name, value} of box.attributes) if (/^(n|method|prefix|category)$/.test(name)) q.set(name, value);
      if (visitor) q.set("visitor", visitor);
      return (await (await ask("v1/recommendations?" + q)).json()).items
    },

    kept = async box => {
      let rows = await (file ||= fetch(data.related).then(got => got.text()).then(text => text.match(/^{.*/gm).map(JSON.parse))),
        find = page => rows.find(row => row.page == page),
        row = find(last) || find(decodeURI(location.pathname).replace(/\/(index\.html?)?$/, "") || "/");
      return row.pages.map((page, i) => ({page, title: row.titles?.[i]})).slice(0, box.getAttribute("n") || 99)
    };

  customElements.define(KEY + "-links", class extends HTMLElement {
    connectedCallback() {
      all.add(this);
      if (way) this.load()
    }

    async load() {
      let ul = this.next = make("ul"), method = this.getAttribute("method"), shown = [],
        got = await (data.related ? kept : live)(this).catch(() => {});
      if (ul != this.next) return;
      for (let {page, title, reason} of got || []) {
        let a = make("a"), n = 0;
        // With keep_host a page starts with its host. An id or a script gives no address of this site.
        a.href = page[0] == "/" ? page : "//" + page;
        a.text = title || page;
        a.onclick = a.onauxclick = e => {
          if (e.button < 2 && !n++) send({clicked: reason, method})
        };
        if (a.origin == location.origin) {
          ul.appendChild(make("li")).append(a);
          shown.push(reason)
        }
      }
      this.ul?.remove();
      this.append(this.ul = ul);
      this.toggleAttribute("empty", !shown.length);
      if (got) new IntersectionObserver((seen, eye) => {
        if (seen.pop().isIntersecting) {
          eye.disconnect();
          send({shown, method})
        }
      }).observe(ul)
    }
  });

  for (let name of ["pushState", "replaceState"]) {
    let old = history[name];
    history[name] = (...args) => view(old.apply(history, args))
  }
  addEventListener("popstate", () => view());
  addEventListener("prerenderingchange", view, 1);
  addEventListener("pageshow", e => e.persisted && view(1));
  window[KEY] = {
    identify(id) {
      if (user !== (user = id)) view(1)
    },
    consent(yes) {
      if (!yes) delete localStorage[KEY];
      if (may != (may = !!yes)) view(1)
    }
  };
  view()
})()
