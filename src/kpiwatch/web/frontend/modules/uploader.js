// Takes files that are dropped or chosen, and says what became of each.

import { fill, h } from "kpiwatch/dom.js";
import { plural } from "kpiwatch/format.js";
import { send } from "console/api.js";
import { explain } from "console/controls.js";

export function uploader() {
  const results = h("ul", { "aria-live": "polite" });
  const input = h("input", { type: "file", multiple: true, onchange: () => upload([...input.files]).finally(() => (input.value = "")) });
  const hover = (isOver) => (event) => {
    event.preventDefault();
    zone.classList.toggle("over", isOver);
  };
  const ondrop = (event) => {
    hover(false)(event);
    upload([...event.dataTransfer.files]);
  };
  const zone = h(
    "label",
    { ondragover: hover(true), ondragleave: hover(false), ondrop },
    h("strong", "Drop exports here, or choose files"),
    h("span.note", "CSV, workbooks, Parquet or XML, also zipped. A table of elements too."),
    input,
  );

  async function upload(files) {
    for (const file of files) {
      const outcome = h("span", "sending…");
      results.prepend(h("li", h("strong", `${file.name}: `), outcome));
      try {
        const { rows, notes } = await send("POST", "measurements", file, { name: file.name.slice(-100) });
        fill(outcome, rows != null && `${plural(rows, "row")} taken. `, h("span.note", notes.join(" ")));
      } catch (error) {
        fill(outcome, h("span.problem", `Not taken. ${explain(error)}`));
      }
    }
  }

  return h("div.drop", zone, results);
}
