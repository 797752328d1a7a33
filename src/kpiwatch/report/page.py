"""The front end and its content, packed into one file that needs no network.

The modules are not bundled or rewritten. They import each other by bare names, which an import
map points at `data:` URLs here, and which a server can point at the files themselves.
"""

import json
from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from string import Template

FRONTEND = Path(__file__).with_name("frontend")
UPLOT = FRONTEND / "vendor" / "uplot"


def render_page(content: object) -> str:
    data = embedded_json(content)
    modules = {f"kpiwatch/{path.name}": path for path in sorted(FRONTEND.glob("modules/*.js"))}
    modules["uplot"] = UPLOT / "uPlot.esm.js"
    styles = [UPLOT / "uPlot.min.css", *sorted(FRONTEND.glob("styles/*.css"))]
    return Template(_text(FRONTEND / "report.html")).substitute(
        # No text can contain its own hash, so this is as safe as a random nonce, and runs repeat.
        nonce=sha256(data.encode()).hexdigest(),
        styles="\n".join(map(_text, styles)),
        imports=json.dumps({"imports": {name: _data_url(path) for name, path in modules.items()}}),
        content=data,
        uplot_licence=_text(UPLOT / "LICENSE"),
    )


def embedded_json(value: object) -> str:
    """ASCII JSON without a "<", so that nothing in it can end the script element around it."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", r"\u003c")


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def _data_url(module: Path) -> str:
    return "data:text/javascript;base64," + b64encode(module.read_bytes()).decode()
