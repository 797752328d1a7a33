"""Reads what a chart has drawn."""

# How many pixels of a canvas have one of the theme's colours.
PAINTED = """(canvas, name) => {
  const wanted = getComputedStyle(canvas).getPropertyValue(name).match(/\\w\\w/g);
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
  const matches = (at) => [0, 1, 2].every((c) => Math.abs(data[at + c] - `0x${wanted[c]}`) < 4);
  return data.filter((_, at) => at % 4 === 0 && matches(at)).length;
}"""


def painted(page, selector, colour):
    return page.locator(f"{selector} canvas").first.evaluate(PAINTED, colour)


def expect_painted(page, selector, colour):
    assert painted(page, selector, colour) > 30
