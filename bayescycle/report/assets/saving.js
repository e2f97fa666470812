// Saves the figures and files that the page carries within itself.

const PNG_SCALE = 3;

function saveFile(name, content) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content]));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function saveFigure(name, svg, format) {
  if (format === "svg") return saveFile(`${name}.svg`, svg);
  const image = new Image(), canvas = document.createElement("canvas");
  image.src = `data:image/svg+xml,${encodeURIComponent(svg)}`;
  await image.decode();
  canvas.width = PNG_SCALE * image.width;
  canvas.height = PNG_SCALE * image.height;
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  canvas.toBlob((png) => saveFile(`${name}.png`, png));
}

async function saveAttachment(path, base64) {
  const stream = new Blob([bytesOf(base64)]).stream().pipeThrough(new DecompressionStream("gzip"));
  saveFile(path.split("/").pop(), await new Response(stream).blob());
}

for (const button of document.querySelectorAll("[data-file]")) {
  const path = button.dataset.file;
  button.addEventListener("click", () => saveAttachment(path, JSON.parse(byId("files").textContent)[path]));
}
