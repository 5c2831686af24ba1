// Runs jobs one at a time in a child process, which starts on demand and ends when it is idle.
import { type ChildProcess, fork } from 'node:child_process';
import { hash } from 'node:crypto';
import { deserialize, serialize } from 'node:v8';
import { LRUCache } from 'lru-cache';
import { JOB_LIMITS, TooCostly } from '../api/job.ts';
import type { Tenant } from '../fair-share.ts';
import { SerialTurns } from '../serial-turns.ts';
import type { JobReply, JobRequest } from './protocol.ts';

const DEFAULTS = {
  ...JOB_LIMITS,
  /** The build puts job-child.js and jobs.js beside the bundle that holds this code. */
  child: new URL('./job-child.js', import.meta.url),
  jobs: new URL('./jobs.js', import.meta.url),
  idleMs: 30_000,
  /** How long to wait for a child that uses no processor time and gives no answer. No input can cause such a hang. */
  silenceMs: 20_000,
  retryMs: 3_600_000,
};
export type RunnerOptions = typeof DEFAULTS;

/** A job that takes this much processor time is followed by a pause. */
const LONG_JOB_MS = 100;

/** The child process exited or stopped answering, through no fault of the job. */
class ChildLost extends Error {}

export class JobRunner {
  private readonly options: RunnerOptions;
  private readonly turns = new SerialTurns(LONG_JOB_MS);
  /**
   * The jobs that exceeded a limit, by name and digest of the input. Without this, a CR that is read again would have
   * the same job run to the limit again.
   */
  private readonly tooCostly: LRUCache<string, TooCostly>;
  private child: ChildProcess | undefined;
  private ending: NodeJS.Timeout | undefined;

  constructor(options: Partial<RunnerOptions> = {}) {
    this.options = { ...DEFAULTS, ...options };
    this.tooCostly = new LRUCache({
      max: 4096,
      ttl: this.options.retryMs,
      ttlAutopurge: true,
      dispose: (outcome) => void (outcome.isExpired = true),
    });
  }

  /** Unset while there is no child. */
  get pid(): number | undefined {
    return this.child?.pid;
  }

  /** Resolves to the result, or to TooCostly. A job whose `signal` is aborted before its turn is not run. */
  async run(tenant: Tenant, name: string, input: unknown, signal?: AbortSignal): Promise<unknown> {
    const { processorMs, memoryMib } = this.options;
    const turn = await this.turns.take(tenant);
    let tookMs = 0;
    try {
      signal?.throwIfAborted();
      // Serialize only once the turn has come, or every waiting input would be in memory twice.
      const bytes = serialize(input);
      const id = `${name} ${hash('sha256', bytes, 'base64')}`;
      const known = this.tooCostly.get(id);
      if (known) return known;

      const reply = await this.inChild({ name, input: bytes, processorMs, memoryMib });
      // A job that ends its child makes the next job wait for a new child, so it counts as the longest.
      tookMs = reply.isReusable ? reply.spentMs : processorMs;
      if ('failure' in reply) throw new Error(`the job ${name} failed with ${reply.failure}`);
      if ('result' in reply) return deserialize(reply.result) as unknown;
      const outcome = new TooCostly();
      this.tooCostly.set(id, outcome);
      return outcome;
    } finally {
      turn.end(tookMs);
    }
  }

  private async inChild(request: JobRequest): Promise<JobReply> {
    clearTimeout(this.ending);
    try {
      const reply = await this.ask(request).catch((error: unknown) => {
        if (error instanceof ChildLost) return this.ask(request);
        throw error;
      });
      if (!reply.isReusable) this.endChild();
      return reply;
    } finally {
      this.ending = setTimeout(() => this.endChild(), this.options.idleMs).unref();
    }
  }

  private async ask(request: JobRequest): Promise<JobReply> {
    const child = this.child ?? (await this.startChild());
    // A failure to send means that the child has gone, which `nextMessage` reports.
    child.send(request, () => undefined);
    return (await this.nextMessage(child)) as JobReply;
  }

  private async startChild(): Promise<ChildProcess> {
    // With no environment and no output, the child learns no setting and can log no value.
    const child = fork(this.options.child, [this.options.jobs.href], {
      env: {},
      execArgv: ['--v8-pool-size=1'],
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
      serialization: 'advanced',
    });
    const forget = (): void => {
      if (this.child === child) this.child = undefined;
    };
    child.on('error', forget).on('exit', forget).unref();
    child.channel?.unref();
    this.child = child;
    await this.nextMessage(child);
    return child;
  }

  private nextMessage(child: ChildProcess): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const stopWaiting = (): void => {
        clearTimeout(timer);
        child.off('message', heard).off('close', closed).off('error', lost);
      };
      const heard = (message: unknown): void => {
        stopWaiting();
        resolve(message);
      };
      const lost = (): void => {
        stopWaiting();
        this.endChild();
        reject(new ChildLost('the child process for costly work ended, or gave no answer'));
      };
      // V8 aborts the whole process when one allocation is far too large for the thread's heap.
      const closed = (_code: number | null, signal: NodeJS.Signals | null): void =>
        signal === 'SIGABRT' || signal === 'SIGTRAP'
          ? heard({ isTooCostly: true, spentMs: 0, isReusable: false } satisfies JobReply)
          : lost();
      const timer = setTimeout(lost, this.options.silenceMs);
      child.on('message', heard).on('close', closed).on('error', lost);
    });
  }

  private endChild(): void {
    this.child?.kill('SIGKILL');
    this.child = undefined;
  }
}
