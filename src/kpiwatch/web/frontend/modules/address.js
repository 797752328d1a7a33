// The address bar's fragment, `#page/name?parameters`, says all that a view shows.

import { queryOf } from "console/api.js";

export function currentAddress() {
  const [, page, name, query] = /^#?([^/?]*)\/?([^?]*)\??(.*)$/.exec(location.hash);
  const decoded = new URLSearchParams(`name=${name}`).get("name"); // never throws, as a stray % would
  return { page: page || "overview", name: decoded, parameters: Object.fromEntries(new URLSearchParams(query)) };
}

export function fragment(page, name = "", parameters = {}) {
  return `#${page}${name && `/${encodeURIComponent(name)}`}${queryOf(parameters)}`;
}

/** A filter is no step in the browser's history. */
export function setParameters(changes) {
  const { page, name, parameters } = currentAddress();
  location.replace(fragment(page, name, { ...parameters, ...changes }));
}
