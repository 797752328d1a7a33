// Light or dark: as the system has it, until the reader chooses.

import { h } from "kpiwatch/dom.js";

const root = document.documentElement;

/** Canvases cannot use style sheets, so they ask for colours and redraw on "themechange". */
export function colour(name) {
  return getComputedStyle(root).getPropertyValue(`--${name}`);
}

/** The class, and the colour, of one of up to five lines that share a chart. */
export const seriesColour = (index) => `series-${index + 1}`;

export function themeSwitch() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const button = h("button.quiet", { onclick: () => apply(root.dataset.theme !== "dark") });

  function apply(dark) {
    root.dataset.theme = dark ? "dark" : "light";
    button.textContent = dark ? "Light theme" : "Dark theme";
    dispatchEvent(new Event("themechange"));
  }

  system.addEventListener("change", () => apply(system.matches));
  apply(system.matches);
  return button;
}
