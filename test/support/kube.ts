// A small API client for tests. It shares no code with the product's, so a fault there cannot hide itself.
import { Agent, request } from 'node:https';

export interface Ref {
  apiVersion: string;
  kind: string;
  metadata: { name?: string; namespace?: string; [field: string]: any };
  [field: string]: any;
}

export interface Reply {
  code: number;
  body: any;
  warnings: string[];
}

export class Refusal extends Error {
  constructor(readonly reply: Reply) {
    super(reply.body?.message ?? `HTTP ${reply.code}`);
  }
}

export function pathOf({ apiVersion, kind, metadata }: Ref, named = true) {
  const root = apiVersion.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
  const plural = `${kind.toLowerCase().replace(/y$/, 'ie')}s`;
  return `${root}${metadata.namespace ? `/namespaces/${metadata.namespace}` : ''}/${plural}${named ? `/${metadata.name}` : ''}`;
}

/** Drops an idle connection before the API server does, at 90 s. A request that met that closing would fail. */
export const KEEP_ALIVE = { keepAlive: true, timeout: 60_000 };

export class Kube {
  constructor(
    private readonly endpoint: { server: string; ca: string; adminToken: string },
    private readonly headers: Record<string, string | string[]> = {},
    private readonly agent = new Agent({ ...KEEP_ALIVE, ca: endpoint.ca, maxSockets: 32 }),
  ) {}

  /** The same client, with the rights of another user. */
  as(user: string, groups: string[] = []) {
    return new Kube(
      this.endpoint,
      { 'Impersonate-User': user, ...(groups.length > 0 && { 'Impersonate-Group': groups }) },
      this.agent,
    );
  }

  /** Resolves to any reply, a refusal too. */
  send(method: string, path: string, body?: unknown, type = 'application/json'): Promise<Reply> {
    const payload = body === undefined ? '' : JSON.stringify(body);
    const headers = {
      Authorization: `Bearer ${this.endpoint.adminToken}`,
      'Content-Type': type,
      'Content-Length': Buffer.byteLength(payload),
      ...this.headers,
    };
    return new Promise((resolve, reject) => {
      const outgoing = request(this.endpoint.server + path, { method, headers, agent: this.agent }, (response) => {
        const chunks: Buffer[] = [];
        response.on('data', (chunk) => chunks.push(chunk));
        response.on('error', reject);
        response.on('end', () => {
          const text = Buffer.concat(chunks).toString();
          const warnings = (response.headersDistinct.warning ?? []).map((header) =>
            JSON.parse(header.slice(header.indexOf('"'))),
          );
          resolve({ code: response.statusCode ?? 0, body: text.startsWith('{') ? JSON.parse(text) : text, warnings });
        });
      });
      outgoing.on('error', reject).end(payload);
    });
  }

  private async call(...args: Parameters<Kube['send']>) {
    const reply = await this.send(...args);
    if (reply.code >= 300) throw new Refusal(reply);
    return reply.body;
  }

  create(object: Ref, query = '') {
    return this.call('POST', pathOf(object, false) + query, object);
  }

  /** One after the other. */
  async createAll(...objects: Ref[]) {
    const created = [];
    for (const object of objects) created.push(await this.create(object));
    return created;
  }

  /** Undefined if there is no such object. */
  get(ref: Ref) {
    return this.call('GET', pathOf(ref)).catch((error) => {
      if (error.reply?.code !== 404) throw error;
    });
  }

  /** All of the same kind, in the ref's namespace or, if it has none, in every one. */
  async list(ref: Ref, query = ''): Promise<any[]> {
    const { items } = await this.call('GET', pathOf(ref, false) + query);
    return items.map((item) => ({ apiVersion: ref.apiVersion, kind: ref.kind, ...item }));
  }

  replace(object: Ref) {
    return this.call('PUT', pathOf(object), object);
  }

  /** A JSON merge patch. */
  patch(ref: Ref, patch: object, subresource = '') {
    return this.call('PATCH', pathOf(ref) + subresource, patch, 'application/merge-patch+json');
  }

  delete(ref: Ref, options?: object) {
    return this.call('DELETE', pathOf(ref), options);
  }

  close() {
    this.agent.destroy();
  }
}

/** The message with which a request is refused. Fails if it is not. */
export async function refusalOf(attempt: Promise<unknown>): Promise<string> {
  const outcome = await attempt.catch((error) => error);
  if (outcome instanceof Refusal) return outcome.message;
  throw outcome instanceof Error ? outcome : new Error('the request was allowed');
}
