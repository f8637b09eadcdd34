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
const left = JSON.parse(ofTab?.getItem("left") ?? "{}");
ofTab?.removeItem("left");
addEventListener("pageshow", () => ofTab?.removeItem("left"));

// With the token the server knows us again, even while it takes our old connection for alive.
export const token = left.token ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
export const firstName = ofTab?.getItem("name") ?? ofBrowser?.getItem("name") ?? "";
export const earlier = left.state ?? {};

export function rememberName(name, isNew) {
  ofTab?.setItem("name", name);
  if (isNew && !/^guest\d+$/.test(name)) ofBrowser?.setItem("name", name);
}

// onLeaving has what state returns become `earlier` after a reload.
export function onLeaving(state) {
  addEventListener("pagehide", () => ofTab?.setItem("left", JSON.stringify({ token, state: state() })));
}
