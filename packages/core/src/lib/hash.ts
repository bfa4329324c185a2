// 32-bit hashes for digests and hash responsibility. Peers compare them, so they are part of the peer protocol.

const FNV_OFFSET = 0x811c9dc5;
const FNV_PRIME = 0x01000193;
const double = new DataView(new ArrayBuffer(8));

export function hashText(text: string, seed = FNV_OFFSET): number {
  let hash = seed;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), FNV_PRIME);
  return mix(hash, text.length);
}

export function hashNumber(value: number, seed: number): number {
  // Adding 0 turns -0 into 0, as the wire does.
  double.setFloat64(0, value + 0);
  return mix(mix(seed, double.getInt32(0)), double.getInt32(4));
}

/** MurmurHash3's finalizer: each input bit reaches every output bit. */
export function mix(seed: number, value: number): number {
  let hash = Math.imul(seed, 31) ^ value;
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return hash ^ (hash >>> 16);
}
