import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { cluster, kube } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { conditionOf } from '../../support/invariants.ts';
import { PRODUCT_NAMESPACE, secret } from '../../support/objects.ts';
import { unique, untilStatus } from '../../support/scenario.ts';
import { withoutRights } from './control-plane.ts';
import { fanOut } from './fan-out.ts';
import { proxiedSyncer, readLease } from './replicas.ts';

/** Writes a token of the syncer's to the file. It is valid as long as the Secret that this returns exists. */
async function issueToken(file: string) {
  const anchor = await kube.create(secret(PRODUCT_NAMESPACE, unique('anchor')));
  const boundObjectRef = { apiVersion: 'v1', kind: 'Secret', name: anchor.metadata.name };
  const path = `/api/v1/namespaces/${PRODUCT_NAMESPACE}/serviceaccounts/propagator-syncer/token`;
  const { body } = await kube.send('POST', path, { spec: { boundObjectRef } });
  writeFileSync(file, body.status.token, { mode: 0o600 });
  return anchor;
}

describe("the syncer's credentials", () => {
  it('a token that is rotated and revoked: the first 401 makes it read the new one', async () => {
    const tokenFile = join(cluster.dir, unique('token'));
    const first = await issueToken(tokenFile);
    // A pod's projected token is read in the same way.
    const { proxy } = await proxiedSyncer({}, { tokenFile });
    const fan = await fanOut(3);
    const { acquireTime } = await readLease();

    await issueToken(tokenFile);
    await kube.delete(first);
    await eventually(() => expect(proxy.calls.map(({ code }) => code)).to.include(401));
    await fan.rotate('second');
    await fan.untilDelivered('second');
    expect(proxy.writes.map(({ code }) => code)).to.not.include(401);
    expect(await readLease()).to.include({ acquireTime });
  });

  it('rights that are withdrawn: it says so and deletes nothing, and catches up when they are back', async () => {
    const { proxy } = await proxiedSyncer();
    const fan = await fanOut(3);
    let changes = 0;
    await withoutRights(async () => {
      // The authorizer hears of it a moment later, and an open watch is not checked again.
      await eventually(async () => {
        await fan.rotate(`change ${++changes}`);
        expect(proxy.calls.map(({ code }) => code)).to.include(403);
      });
      await untilStatus(fan.resource, (_, live) => {
        expect(conditionOf(live, 'Ready').status).to.equal('False');
        expect(conditionOf(live, 'Degraded').message).to.include('forbidden');
      });
      proxy.cutWatches();
      await eventually(
        () => expect(proxy.calls.filter(({ isWatch, code }) => isWatch && code === 403)).to.not.be.empty,
      );
      await fan.rotate('unseen');
    });
    await fan.untilDelivered('unseen');
  });
});
