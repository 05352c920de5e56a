// Knowing a file by its content. Browsers offer SHA-256 only over HTTPS, and this need not resist forgery.

const MULTIPLIERS = [0x9e3779b1, 0x85ebca77, 0xc2b2ae3d, 0x27d4eb2f];

/** Its size and 128 bits, from four multiplicative hashes. */
export async function fingerprint(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  const hashes = MULTIPLIERS.map((multiplier) => {
    let hash = multiplier;
    for (let index = 0; index < bytes.length; index++) {
      hash = Math.imul(hash ^ bytes[index], multiplier);
      hash ^= hash >>> 15;
    }
    return (hash >>> 0).toString(16).padStart(8, "0");
  });
  return `${bytes.length}-${hashes.join("")}`;
}
