// Reads Pagetrail's lists from Redis. Copy it into your service, with page-key.mjs.
import {pageKey} from "./page-key.mjs";

const GAP_SECONDS = 30 * 60;

/**
 * The list to show, as [{page, title}].
 *
 * `redis` is a connected client of the `redis` package. `user` and `url` may each be left out.
 * On a site with the setting `scope`, `scope` matches the same part of a page, such as /^\/courses\/[^/?]+/.
 */
export async function recommend(redis, {user, url, site = "pagetrail", scope, now = Date.now() / 1000}) {
  const page = url && pageKey(url);
  const read = async key => JSON.parse(await redis.get(`${site}:${key}`));
  // The client sends these together. Unlike MGET, that also works on a Cluster.
  const [own, related, trending] = await Promise.all([
    user != null && read(`user:${user}`),
    page && read(`page:${page}`),
    read("trending"),
  ]);
  const fits = other => other !== page && (!scope || !page || other.match(scope)?.[0] === page.match(scope)?.[0]);
  const isCurrent = own && (!page || now - own.time <= GAP_SECONDS);
  const lists = [isCurrent && own, related, trending].filter(Boolean).map(list => list.pages.filter(fits));
  const pages = lists.find(list => list.length) ?? [];
  const titles = pages.length ? await redis.hmGet(`${site}:titles`, pages) : [];
  return pages.map((each, at) => ({page: each, title: titles[at]}));
}
