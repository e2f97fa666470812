// What a reader can do with a figure: save it and, on a phone, enlarge it.

for (const figure of document.querySelectorAll("figure")) {
  const image = figure.querySelector("img");
  image.addEventListener("click", () => figure.classList.toggle("enlarged"));
  for (const button of figure.querySelectorAll("[data-format]")) {
    button.addEventListener("click", () => {
      const svg = new TextDecoder().decode(bytesOf(image.src.split(",")[1]));
      saveFigure(figure.dataset.name, svg, button.dataset.format);
    });
  }
}
