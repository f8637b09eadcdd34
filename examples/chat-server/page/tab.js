// What this tab remembers over a reload, and the name that a new tab starts with.

// storage gives null where site data is blocked.
function storage(kind) {
  try {
    return window[kind];
  } catch {
    return null;
  }
}

const ofTab = storage("sessionStorage"), ofBrowser = storage("localStorage");

// A page leaves its token behind only as it goes, so a copy of an open tab gets one of its own.
const leftToken = ofTab?.getItem("token");
ofTab?.removeItem("token");
addEventListener("pageshow", () => ofTab?.removeItem("token"));
addEventListener("pagehide", () => ofTab?.setItem("token", token));

// With the token the server knows us again, even while it takes our old connection for alive.
export const token = leftToken ?? crypto.getRandomValues(new Uint32Array(4)).join("-");

// A name is ours only if we had it before a reload. Another tab may still have the one that we wish for.
export const ownName = (leftToken && ofTab.getItem("name")) ?? "";
export const wishedName = ofTab?.getItem("name") ?? ofBrowser?.getItem("name") ?? "";

export function rememberName(name, isNew) {
  ofTab?.setItem("name", name);
  if (isNew && !/^guest\d+$/.test(name)) ofBrowser?.setItem("name", name);
}

// keep returns what state gave before the reload, if there was one, and saves it for the next.
export function keep(key, state) {
  const save = () => ofTab?.setItem(key, JSON.stringify(state()));
  addEventListener("pagehide", save);
  document.addEventListener("visibilitychange", save); // a phone may discard a hidden tab with no further event
  return JSON.parse(ofTab?.getItem(key) ?? "null");
}
