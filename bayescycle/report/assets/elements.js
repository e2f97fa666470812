// Building the page. Data reaches it only as textContent and attributes, so text stays text.

const byId = (id) => document.getElementById(id);

function add(parent, tag, attributes = {}, text = "") {
  const space = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  const element = parent.appendChild(document.createElementNS(space, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

function numberText(x, whole = false) {
  if (Number.isNaN(x)) return "";
  if (!Number.isFinite(x)) return x > 0 ? "∞" : "−∞";
  const size = Math.abs(x);
  const text = whole || x === 0 || size >= 999.5
    ? Math.round(x).toLocaleString("en")
    : size < 0.001 ? x.toExponential(0) : x.toPrecision(3);
  return text.replaceAll("-", "−");
}

const counted = (count, noun) => `${numberText(count, true)} ${noun}${count === 1 ? "" : "s"}`;
