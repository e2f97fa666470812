// Reads the arrays that explorer.py and attachments.py pack.

function bytesOf(base64) {
  const binary = atob(base64), bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

function unpackCodes({ codes, width }) {
  return new (width === 1 ? Uint8Array : Uint16Array)(bytesOf(codes).buffer);
}

// Each number is the leading `width` bytes of a 32-bit float.
function unpackNumbers({ numbers, width, logarithms }) {
  const bytes = bytesOf(numbers), float = new DataView(new ArrayBuffer(4));
  return new Float64Array(bytes.length / width).map((_, i) => {
    for (let k = 0; k < width; k++) float.setUint8(k, bytes[i * width + k]);
    return logarithms ? Math.exp(float.getFloat32(0)) : float.getFloat32(0);
  });
}

// Returns a function from a row's number to its values, with NaN for those that are missing.
function unpackRows(packed) {
  const codes = unpackCodes(packed), scales = unpackNumbers(packed.scales);
  return (row) => Array.from(
    codes.subarray(row * packed.length, (row + 1) * packed.length),
    (code) => (code ? scales[2 * row] + (code - 1) * scales[2 * row + 1] : NaN),
  );
}
