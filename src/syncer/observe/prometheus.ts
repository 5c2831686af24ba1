// Asks Prometheus for the platform's metrics. A CR supplies only a metric's name, and the namespace is one of its targets.
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { type IncomingMessage, request as plainRequest } from 'node:http';
import { request as tlsRequest } from 'node:https';
import { Ajv } from 'ajv';
import Type, { type Static } from 'typebox';
import type { MetricQuery, Sample } from '../../core/index.ts';
import { messageOf } from '../../shared/errors.ts';
import { BodyTooLarge, readBody } from '../../shared/http.ts';
import type { Logger } from '../../shared/logging.ts';

export interface PrometheusSettings {
  url: URL;
  tokenFile: string | undefined;
  caFile: string | undefined;
  /** PromQL by name. */
  queries: ReadonlyMap<string, string>;
}

type Answer = Omit<Sample, 'askedAt'>;

const TIMEOUT_SECONDS = 10;
/** Room for some thousands of series, where one is the rule. */
const MOST_BYTES = 1024 * 1024;
/** Servers that have no `infos` field list their hints on a query's style among the warnings. */
const MERE_HINT = 'PromQL info:';

/** A time, and a number as text, since JSON has no NaN. */
const Point = Type.Tuple([Type.Number(), Type.String()]);
const Reply = Type.Object({
  status: Type.Literal('success'),
  warnings: Type.Optional(Type.Union([Type.Array(Type.String()), Type.Null()])),
  data: Type.Union([
    Type.Object({ resultType: Type.Literal('scalar'), result: Point }),
    // A native histogram has no `value`.
    Type.Object({
      resultType: Type.Literal('vector'),
      result: Type.Array(Type.Object({ value: Type.Optional(Point) })),
    }),
  ]),
});

function excerptOf(text: string): string {
  return text.slice(0, 300);
}

function numberOf(text: string = 'NaN'): number {
  return Number(text.replace(/Inf$/, 'Infinity') || 'NaN');
}

function answerTo({ data }: Static<typeof Reply>): Answer {
  const all =
    data.resultType === 'scalar' ? [numberOf(data.result[1])] : data.result.map(({ value }) => numberOf(value?.[1]));
  const numbers = all.filter((each) => !Number.isNaN(each)).sort((a, b) => (a < b ? -1 : Number(a > b)));
  const [lowest, highest] = [numbers[0], numbers.at(-1)];
  return {
    range: lowest === undefined || highest === undefined ? undefined : { lowest, highest },
    lack: all.length === 0 ? 'has no data' : numbers.length < all.length ? 'is not a number' : undefined,
  };
}

/** A failure, with what a tenant may be told of it. The details can quote the platform's query or address. */
class NoAnswer extends Error {
  constructor(
    readonly lack: string,
    details: string,
  ) {
    super(details);
  }
}

async function readCredential(path: string, variable: string): Promise<string> {
  try {
    return await readFile(path, 'utf8');
  } catch (error) {
    throw new NoAnswer(`has no answer: ${variable} cannot be read`, messageOf(error));
  }
}

export class Prometheus {
  private readonly isReply = new Ajv({ meta: false, validateSchema: false }).compile<Static<typeof Reply>>(Reply);

  constructor(
    private readonly settings: PrometheusSettings,
    private readonly log: Logger,
  ) {}

  /** Never rejects. */
  async ask({ name, namespace }: MetricQuery): Promise<Answer> {
    const signal = AbortSignal.timeout(TIMEOUT_SECONDS * 1000);
    try {
      // A namespace's name has no character that means anything in a PromQL string or regular expression.
      const query = this.settings.queries.get(name)?.replaceAll('${namespace}', namespace);
      if (query === undefined) return { lack: 'is not in METRIC_QUERIES' };
      const response = await this.send(query, signal);
      const reply = this.read(response.statusCode, (await readBody(response, MOST_BYTES)).toString());
      const warning = reply.warnings?.find((each) => !each.startsWith(MERE_HINT));
      if (warning === undefined) return answerTo(reply);
      // A store that could not be read is only a warning, and the series that would fail the gate may be in it.
      this.log.warn({ metric: name, namespace, warning: excerptOf(warning) }, 'a metric may be incomplete');
      return { ...answerTo(reply), lack: 'may be incomplete: Prometheus gave a warning' };
    } catch (error) {
      this.log.warn({ metric: name, namespace, error: messageOf(error) }, 'a metric could not be read');
      if (error instanceof NoAnswer) return { lack: error.lack };
      if (error instanceof BodyTooLarge) return { lack: 'has an answer of over 1 MiB' };
      return {
        lack: `has no answer: Prometheus ${signal.aborted ? `took over ${TIMEOUT_SECONDS} s` : 'cannot be reached'}`,
      };
    }
  }

  /** The files are read each time, since both are renewed in place. A redirect is not followed. */
  private async send(query: string, signal: AbortSignal): Promise<IncomingMessage> {
    const { url, tokenFile, caFile } = this.settings;
    const token = tokenFile && (await readCredential(tokenFile, 'PROMETHEUS_TOKEN_FILE')).trim();
    const endpoint = new URL(url);
    endpoint.pathname = `${url.pathname.replace(/\/+$/, '')}/api/v1/query`;
    const request = (url.protocol === 'https:' ? tlsRequest : plainRequest)(endpoint, {
      method: 'POST',
      headers: {
        'Content-Type': 'application/x-www-form-urlencoded',
        ...(token && { Authorization: `Bearer ${token}` }),
      },
      ...(caFile && { ca: await readCredential(caFile, 'PROMETHEUS_CA_FILE'), allowPartialTrustChain: true }),
      signal,
    });
    // An error after the response has begun reaches its reader too.
    request.on('error', () => undefined).end(new URLSearchParams({ query, timeout: `${TIMEOUT_SECONDS}s` }).toString());
    const [response] = (await once(request, 'response')) as [IncomingMessage];
    return response;
  }

  private read(status: number | undefined, text: string): Static<typeof Reply> {
    const excerpt = excerptOf(text);
    if (status !== 200) throw new NoAnswer(`has no answer: Prometheus replied with HTTP ${status}`, excerpt);
    let reply: unknown;
    try {
      reply = JSON.parse(text);
    } catch {
      throw new NoAnswer('has no answer: the reply is not JSON', excerpt);
    }
    if (this.isReply(reply)) return reply;
    throw new NoAnswer('is neither a number nor an instant vector', excerpt);
  }
}
