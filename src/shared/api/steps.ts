/**
 * Pure work whose length a tenant chooses, such as matching a thousand globs against every namespace. It yields between
 * its steps, so that a process which serves many tenants can do other work in between.
 */
export type Steps<Result = void> = Generator<void, Result, void>;

/** Does all of the work now. */
export function finish<Result>(steps: Steps<Result>): Result {
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}
