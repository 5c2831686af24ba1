import { Random } from '../cluster/model/random.ts';

/** A history draws hundreds of times, and a SHA-256 for each would be a good part of its cost. */
export class Dice extends Random {
  private state = Math.imul(this.seed, 0x2c1b3c6d) ^ 0x5bd1e995;

  override below(limit: number) {
    this.state = (this.state + 0x9e3779b9) | 0;
    let bits = Math.imul(this.state ^ (this.state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) % limit;
  }
}
