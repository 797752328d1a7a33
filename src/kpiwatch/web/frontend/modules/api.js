// Requests to the monitor. Addresses are relative, so that a proxy may serve it under any path.

const AUTHOR = "kpiwatch author";

/** The server has said no, and why. */
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** Lists are repeated, and what is empty is left out. */
export function queryOf(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const text = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")).toString();
  return text && `?${text}`;
}

export const addressOf = (path, parameters = {}) => `api/v1/${path}${queryOf(parameters)}`;

export const toIso = (instant) => (instant == null ? null : new Date(1000 * instant).toISOString());

export function get(path, parameters, signal) {
  return request(addressOf(path, parameters), { signal });
}

/** Afterwards, the views are told to look again. */
export async function send(method, path, body, parameters = {}) {
  const isFile = body instanceof File;
  const headers = { "Content-Type": isFile ? "application/octet-stream" : "application/json" };
  const address = addressOf(path, { author: author(), ...parameters });
  const answer = await request(address, { method, headers, body: isFile ? body : JSON.stringify(body) });
  dispatchEvent(new Event("datachange"));
  return answer;
}

export function author(name) {
  if (name != null) localStorage.setItem(AUTHOR, name);
  return localStorage.getItem(AUTHOR) ?? "";
}

async function request(address, options) {
  // The page's own address may hold the name and password, which a request's must not.
  const response = await fetch(new URL(address, location.origin + location.pathname), options);
  if (response.status === 204) return null;
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({}));
  throw new Refusal(detail ?? `The monitor answered with status ${response.status}.`, response.status);
}
