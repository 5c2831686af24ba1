export const holdThread = (ms: number) => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

/** Steps that each hold the thread for `ms`. `mostInARow` is how many have run within one iteration of the event loop. */
export function slowSteps(ms: number) {
  let inARow = 0;
  const steps = {
    count: 0,
    mostInARow: 0,
    take: () => {
      if (inARow++ === 0) setImmediate(() => (inARow = 0));
      steps.mostInARow = Math.max(steps.mostInARow, inARow);
      steps.count++;
      holdThread(ms);
    },
  };
  return steps;
}
