import { once } from 'node:events';
import { connect } from 'node:net';
import { expect } from 'chai';
import { freePort } from '../../../src/cli/local/loopback.ts';
import { afterTest, cluster, logOf, untilAdmitting } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { sameTargets, times } from '../../support/hostile.ts';
import { refusalOf } from '../../support/kube.ts';
import { MARK, secret } from '../../support/objects.ts';
import { dryRun, selecting } from './steps.ts';
import { dial } from './tls.ts';

const MIB = 1024 * 1024;

const reviewOf = (object) =>
  JSON.stringify({
    request: { uid: 'the-uid', kind: { kind: 'Secret' }, operation: 'CREATE', userInfo: { username: 'a' }, object },
  });
const REVIEW = reviewOf(secret('a', 'b'));

const head = (length, { path = '/guard-copies', extra = 'Connection: close' } = {}) =>
  `POST ${path} HTTP/1.1\r\nHost: webhook\r\n${extra}\r\nContent-Length: ${length}\r\n\r\n`;

/** All that the server sends before it closes the connection. */
function replyOn(socket): Promise<string> {
  let reply = '';
  socket.on('data', (chunk) => (reply += chunk)).on('error', () => {});
  return new Promise((resolve) => socket.on('close', () => resolve(reply)));
}

async function send(text) {
  const socket = await dial(cluster.webhookPort);
  socket.write(text);
  return replyOn(socket);
}

const post = (body, options?) => send(head(Buffer.byteLength(body), options) + body);

describe('the webhook server', () => {
  let pid;
  beforeEach(() => {
    ({ pid } = cluster.webhook);
  });
  afterEach(async () => {
    await untilAdmitting();
    expect(cluster.webhook.pid, 'the same process').to.equal(pid);
  });

  for (const [what, body, reason] of [
    ['an empty body', '', 'not complete, valid JSON'],
    ['a truncated review, without quoting it', `{"request":{"object":{"data":"${MARK}`, 'not complete, valid JSON'],
    ['JSON that is no review', '[1]', 'not an AdmissionReview'],
    ['a review with a field of the wrong type', reviewOf({ metadata: 7 }), '/request/object/metadata must be object'],
    ['a million open brackets', '['.repeat(1_000_000), 'nests more than 100 levels'],
  ]) {
    it(`refuses ${what}`, async () => {
      expect(await post(body))
        .to.match(/^HTTP\/1.1 400/)
        .and.include(reason)
        .and.not.include(MARK);
    });
  }

  it('refuses an unknown path, a compressed body and what is not HTTP', async () => {
    expect(await post(REVIEW, { path: '/other' })).to.match(/^HTTP\/1.1 404.*\/mutate/s);
    expect(await post(REVIEW, { extra: 'Content-Encoding: gzip' })).to.match(/^HTTP\/1.1 415/);
    expect(await send('\0\0\0 nonsense\r\n\r\n')).to.match(/^HTTP\/1.1 400/);
  });

  it('refuses an oversized review by its length alone, and one of unknown length when it gets there', async () => {
    expect(await send(head(21 * MIB))).to.match(/^HTTP\/1.1 413.*at most 20 MiB/s);
    const chunk = `${(21 * MIB).toString(16)}\r\n${' '.repeat(21 * MIB)}\r\n0\r\n\r\n`;
    expect(await send(`POST /mutate HTTP/1.1\r\nHost: webhook\r\nTransfer-Encoding: chunked\r\n\r\n${chunk}`)).to.match(
      /^HTTP\/1.1 413/,
    );
  });

  it('answers several of the largest reviews that a stored object can cause, at once', async () => {
    const replies = await Promise.all([1, 2, 3].map(() => post(REVIEW.padEnd(18 * MIB))));
    for (const reply of replies) expect(reply).to.include('"uid":"the-uid","allowed":true');
  });

  it('answers 32 reviews of millions of values, and 32 that wait for access reviews, in a heap of 256 MiB', async () => {
    const port = await freePort();
    const variables = { WEBHOOK_PORT: `${port}`, NODE_OPTIONS: '--max-old-space-size=256' };
    const replica = await cluster.startReplica('webhook', 'webhook-capped', variables);
    afterTest(() => replica.stop());
    const answersTo = async (body, path) => {
      const bytes = Buffer.from(head(body.length, { path }) + body);
      const ask = async () => {
        const socket = await dial(port);
        socket.write(bytes);
        return replyOn(socket);
      };
      const replies = await Promise.all(Array.from({ length: 32 }, ask));
      // On a busy machine, the last in line may run out of time. A process that died answers nothing afterwards.
      return [...replies.filter((reply) => reply.startsWith('HTTP/1.1 200')), await ask()];
    };
    const withJunk = (review, count) => review.replace('"junk"', `[${'{},'.repeat(count)}{}]`);

    const huge = withJunk(reviewOf({ metadata: { managedFields: 'junk' } }), 6_600_000);
    for (const reply of await answersTo(huge, '/guard-copies')) expect(reply).to.include('more than 800000 values');

    const object = selecting({ matchLabels: { team: 'a' } });
    const request = { ...JSON.parse(REVIEW).request, kind: { kind: object.kind }, namespace: 'default', object };
    const waiting = withJunk(
      JSON.stringify({ request: { ...request, oldObject: { metadata: {}, spec: 'junk' } } }),
      300_000,
    );
    for (const reply of await answersTo(waiting, '/validate')) expect(reply).to.include('AUTHORIZE_AUTHORS');
  });

  it("serves large reviews while another namespace's hold their turns", async () => {
    const from = (namespace) => REVIEW.replace('"operation"', `"namespace":"${namespace}","operation"`).padEnd(4 * MIB);
    const slow = await Promise.all([1, 2, 3].map(() => dial(cluster.webhookPort)));
    const replies = slow.map(replyOn);
    for (const socket of slow) socket.write(head(4 * MIB) + from('slow').slice(0, 2048));
    expect(await post(from('other'))).to.include('"allowed":true');
    // Had the other waited for them, they would have timed out by now.
    for (const socket of slow) socket.write(from('slow').slice(2048));
    for (const reply of await Promise.all(replies)) expect(reply).to.include('"allowed":true');
  });

  it('denies a spec of 150,000 wrong entries without looking at each', async () => {
    const resource = selecting({}, { dataKeys: Array(150_000).fill(0) });
    expect(await refusalOf(dryRun(resource))).to.include('spec: is too large');
  });

  it('serves large reviews after clients have abandoned theirs', async () => {
    for (let abandoned = 0; abandoned < 4; abandoned++) {
      const socket = await dial(cluster.webhookPort);
      await replyOn(socket.end(`${head(MIB)}{`));
    }
    expect(await post(REVIEW.padEnd(MIB))).to.include('"allowed":true');
  });

  it('answers large reviews that follow a large reply at once', async () => {
    const object = sameTargets('home', 'away', 0);
    const request = {
      uid: 'the-uid',
      kind: { kind: object.kind },
      namespace: 'home',
      operation: 'CREATE',
      userInfo: { username: 'a' },
      object,
    };
    const body = JSON.stringify({ request });
    const ask = (connection) => head(body.length, { path: '/mutate', extra: `Connection: ${connection}` }) + body;
    // The other connections keep the webhook busy, so that it reads the next review before it sees its reply sent.
    const replies = times(12, async () => {
      const socket = await dial(cluster.webhookPort);
      socket.once('data', () => socket.write(ask('close'))).write(ask('keep-alive'));
      return replyOn(socket);
    });
    for (const reply of await Promise.all(replies)) expect(reply.match(/"allowed":true/g)).to.have.length(2);
  });

  it('hangs up on slow clients at every stage, serves others meanwhile, and keeps an unused connection', async () => {
    const spare = await dial(cluster.webhookPort);
    const spareReply = replyOn(spare);
    const beforeHandshake = replyOn(connect(cluster.webhookPort, '127.0.0.1'));
    const stalled = ['P', 'POST /mutate HTTP/1.1\r\n', `${head(100)}{`, `${head(MIB)}{`].map(send);
    expect(await post(REVIEW)).to.include('"allowed":true');
    expect(await beforeHandshake).to.equal('');
    for (const reply of await Promise.all(stalled)) expect(reply).to.match(/^HTTP\/1.1 408/);
    // It is now older than every timeout that cut the others off.
    spare.write(head(REVIEW.length) + REVIEW);
    expect(await spareReply).to.include('"allowed":true');
    expect(await post(REVIEW.padEnd(MIB))).to.include('"allowed":true');
  });

  it('on SIGTERM turns unready, serves through the delay, finishes what is in flight, and exits', async () => {
    const port = await freePort();
    const variables = { WEBHOOK_PORT: `${port}`, SHUTDOWN_DELAY_SECONDS: '3' };
    const replica = await cluster.startReplica('webhook', 'webhook-draining', variables);
    afterTest(() => replica.stop());
    const unused = replyOn(await dial(port));
    const inFlight = await dial(port);
    const finished = replyOn(inFlight);
    inFlight.write(head(REVIEW.length, { extra: 'Expect: 100-continue' }));
    await once(inFlight, 'data');

    const stopped = replica.stop('SIGTERM', 60_000);
    await eventually(async () =>
      expect((await fetch(`http://127.0.0.1:${replica.probePort}/readyz`)).status).to.equal(503),
    );
    const late = await dial(port);
    late.write(head(REVIEW.length, { extra: 'Connection: keep-alive' }) + REVIEW);
    expect(await replyOn(late)).to.match(/Connection: close.*"allowed":true/s);

    await eventually(async () => {
      const outcome = await dial(port).then(
        (socket) => socket.destroy(),
        (error) => error,
      );
      expect(outcome.code).to.equal('ECONNREFUSED');
    });
    expect(await unused).to.equal('');
    inFlight.write(REVIEW);
    expect(await finished).to.include('"allowed":true');
    await stopped;
    expect(logOf(replica).at(-1).msg).to.equal('stopped');
  });
});
