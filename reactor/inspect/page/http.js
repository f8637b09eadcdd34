// The numbers of the loop's HTTP servers and proxies.

import { byID, counted, duration, html, setChildren, setText, svg, whole } from "./dom.js";

const routesShown = 20;

const sum = numbers => numbers.reduce((total, n) => total + n, 0);
const figure = (n, alarming) => html("td", { class: n === 0 ? "zero" : alarming ? "alarming" : "" }, whole(n));

export function showRoutes({ bounds, routes }) {
  const used = routes.map(route => ({ ...route, requests: sum(route.buckets) })).filter(route => route.requests > 0);
  const busiest = used.toSorted((a, b) => b.requests - a.requests).slice(0, routesShown);
  byID("requests").hidden = used.length === 0;
  const leftOut = used.length > routesShown ? `. These are the ${routesShown} busiest of ${whole(used.length)} routes` : "";
  setText(byID("requests-note"), `${counted(sum(used.map(route => route.requests)), "request")} since the loop was made${leftOut}`);
  setChildren(byID("routes"), busiest.map(route => routeRow(route, bounds)));
}

function routeRow({ name, requests, classes: [none, ...replied], buckets, seconds }, bounds) {
  return html("tr", {},
    html("td", {}, name ? html("code", {}, name) : "no route"),
    ...replied.map((n, i) => figure(n, i === replied.length - 1)), figure(none),
    html("td", {}, duration((seconds * 1e9) / requests)),
    html("td", {}, rangeOf(bucketOf(0.99 * requests, buckets), bounds)),
    html("td", {}, histogram(buckets, bounds)));
}

// bucketOf finds the bucket that holds the request of this rank, counted from the quickest.
function bucketOf(rank, buckets) {
  let seen = 0;
  return buckets.findIndex(n => (seen += n) >= rank);
}

const rangeOf = (bucket, bounds) => (bucket < bounds.length ? `≤ ${duration(bounds[bucket])}` : `> ${duration(bounds.at(-1))}`);

function histogram(buckets, bounds) {
  const tallest = Math.max(...buckets);
  const bars = buckets.map((n, i) => {
    const height = n && Math.max(n / tallest, 0.12); // so that a rare slow request can be seen
    return svg("rect", { x: i, y: 1 - height, width: 0.8, height }, svg("title", {}, `${rangeOf(i, bounds)}: ${whole(n)}`));
  });
  return svg("svg", { viewBox: `0 0 ${buckets.length} 1`, preserveAspectRatio: "none", role: "img", "aria-label": "Histogram of durations" }, ...bars);
}

export function showUpstreams({ upstreams }) {
  byID("proxy").hidden = upstreams.length === 0;
  setChildren(byID("upstreams"), upstreams.map(({ name, state, load, failures }) => html("tr", {},
    html("td", {}, html("code", {}, name)), html("td", { "data-state": state }, state), figure(load), figure(failures, true))));
}
