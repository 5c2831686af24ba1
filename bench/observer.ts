import { pino } from 'pino';
import type { KubeClient } from '../src/shared/kube/client.ts';
import type { KubeObject } from '../src/shared/kube/objects.ts';
import { type Subject, Watch } from '../src/shared/kube/watch.ts';

const PATIENCE_MS = 600_000;

/** A watch of the benchmark's own, by which it tells that a change has arrived. */
export class Observer {
  private onChange: ((object: KubeObject) => void) | undefined;
  private readonly stop = new AbortController();

  static async open(client: KubeClient, subject: Subject): Promise<Observer> {
    const observer = new Observer();
    const changed = (object: KubeObject): void => observer.onChange?.(object);
    const watch = new Watch(
      client,
      { metadataOnly: true, ...subject },
      { listed: (items) => items.forEach(changed), changed, deleted: () => {} },
    );
    void watch.run(observer.stop.signal, pino({ level: 'silent' }));
    await watch.listed;
    return observer;
  }

  /** Resolves when an object that passes the test has been seen in so many namespaces. */
  sees(count: number, test: (object: KubeObject) => boolean = () => true): Promise<void> {
    const seen = new Set<string | undefined>();
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => reject(new Error(`saw only ${seen.size} of ${count}`)), PATIENCE_MS).unref();
      this.onChange = (object) => {
        if (test(object) && seen.add(object.metadata.namespace).size === count) {
          clearTimeout(timer);
          resolve();
        }
      };
    });
  }

  /** In place of `sees`, for a caller that counts changes. */
  follow(listener: (object: KubeObject) => unknown): void {
    this.onChange = listener;
  }

  close(): void {
    this.stop.abort();
  }
}
