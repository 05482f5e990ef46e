// Spells a URL as a worker with default settings does. See "Spelling a page's key" in docs/lists.md.
import {posix} from "node:path";

const TRACKING = "(utm|mtm|pk|hsa)_.*|(g|d|fb|tt|tw|y)clid|msclkid|[gw]braid|gad_source|srsltid|igshid" +
  "|mc_[ce]id|_ga|_gl|_hs(enc|mi)|li_fat_id";
const CREDENTIALS = ".*(token|secret|passw(or)?d|signature|credential|sess(ion)?[_-]?id).*|x-(amz|goog)-.*" +
  "|(.*[_.-])?(auth|authorization|e-?mail|jwt|nonce|otp|pass|pwd|session|sid|sig)|_wpnonce|saml(request|response)" +
  "|((api|access|activation|auth|confirmation|invite|login|reset|verification)[_-]?)?(key|code)";
const DROPPED = new RegExp(`^(${TRACKING}|${CREDENTIALS})$`, "i");
const NEEDS_NO_ESCAPE = /[\w .~(),:@!*-]|[^\x00-\x7f\p{C}\p{Z}]/u;

/** Takes a path or a URL. Any other text is an id, and stays as it is. */
export function pageKey(url) {
  const found = url.match(/^(?:https?:\/\/[^/?#]*|(?=\/))([^?#]*)\??([^#]*)/i);
  if (!found) return url;
  const query = found[2].split("&")
    .filter(each => each && !DROPPED.test(each.split("=")[0]))
    .map(each => unescaped(each).replaceAll(" ", "+"))
    .sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)))
    .join("&");
  const path = posix.resolve("/", unescaped(found[1]));
  return query ? `${path}?${query}` : path.replace(/(\/(index|default)\.(html?|php|aspx?))+$/i, "") || "/";
}

function unescaped(text) {
  const spelt = sign => NEEDS_NO_ESCAPE.test(sign) ? sign : encodeURIComponent(sign).replace("'", "%27");
  return text.replace(/(%[\da-f]{2})+/gi, escapes => {
    try {
      return [...decodeURIComponent(escapes)].map(spelt).join("");
    } catch {
      return escapes.toUpperCase(); // It is not UTF-8.
    }
  });
}
