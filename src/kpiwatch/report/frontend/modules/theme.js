// Light or dark: as the system has it, until the reader chooses.

import { h } from "kpiwatch/dom.js";

const root = document.documentElement;
const CHOICE = "kpiwatch theme";

/** Canvases cannot use style sheets, so they ask for colours and redraw on "themechange". */
export function colour(name) {
  return getComputedStyle(root).getPropertyValue(`--${name}`);
}

/** The class, and the colour, of one of up to five lines that share a chart. */
export const seriesColour = (index) => `series-${index + 1}`;

/** The choice is remembered if there is a `storage`. */
export function themeSwitch(storage) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const button = h("button.quiet", { onclick: choose });

  function choose() {
    apply(root.dataset.theme !== "dark");
    storage?.setItem(CHOICE, root.dataset.theme);
  }

  function apply(dark) {
    root.dataset.theme = dark ? "dark" : "light";
    button.textContent = dark ? "Light theme" : "Dark theme";
    dispatchEvent(new Event("themechange"));
  }

  system.addEventListener("change", () => apply(system.matches));
  const chosen = storage?.getItem(CHOICE);
  apply(chosen ? chosen === "dark" : system.matches);
  return button;
}
