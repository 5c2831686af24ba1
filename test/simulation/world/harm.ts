// Which values are harmful, and how that shows in a pod that has one.
import { FIRST } from '../../support/fixed-certificates.ts';

export type Data = Record<string, string | undefined>;

/** The pod never turns ready, dies soon after it has, or stays ready and serves errors. */
export type Symptom = 'unready' | 'dies' | 'errors';

/** The keys that can hold a harmful value. */
export const RISKY_KEYS = ['v', 'w', 'ca'];

export const isBad = (value) => value?.startsWith('bad') ?? false;
/** Pods die of such a value, whatever they do on a bad one. */
const isLate = (value) => value?.startsWith('late') ?? false;

export class Harm {
  symptom: Symptom = 'unready';
  /** From when a pod is ready with the value. */
  diesAfterMs = 1500;
  /** Whether a container that has died of a value turns ready again before it dies the next time. */
  flaps = false;
  /** Whether a pod cannot start without the copy. */
  needsCopy = false;
  /** The key whose absence is harmful. */
  neededKey: string | undefined;

  isHarmful(key: string, value: string | undefined) {
    if (value === undefined) return key === this.neededKey;
    // Every server still has a certificate of the first CA.
    return key === 'ca' ? !value.includes(FIRST) : isBad(value) || isLate(value);
  }

  keysIn(data: Data) {
    return RISKY_KEYS.filter((key) => this.isHarmful(key, data[key]));
  }

  symptomOf(value: string | undefined): Symptom {
    return isLate(value) ? 'dies' : this.symptom;
  }
}
