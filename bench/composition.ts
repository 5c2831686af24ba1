// What building a copy from several sources adds to a fan-out.
import { randomBytes } from 'node:crypto';
import { eventually } from '../test/support/eventually.ts';
import type { Ref } from '../test/support/kube.ts';
import { configMap, P, secret, sharedResource } from '../test/support/objects.ts';
import type { FanOut } from './fan-out.ts';
import { type Result, ratio, timed } from './results.ts';
import { FLEET, HOME, KIB, type Rig } from './rig.ts';

/** A CR whose copies have one key of 1 KiB: a password that changes, a host, and `ending`. */
async function deliverComposed(rig: Rig, name: string, ending: string) {
  const { kube, fleet } = rig;
  const last = fleet.at(-1)!;
  const host = 'postgres.example.com';
  const rest = `@${host}/${ending.replace('${namespace.name}', last)}`;
  let [revision, password] = [0, ''];
  const nextLogin = (): Ref => {
    revision++;
    password = randomBytes(KIB)
      .toString('hex')
      .slice(0, KIB - rest.length);
    return secret(HOME, `${name}-login`, {}, { data: { password: btoa(password) } });
  };
  const resource = sharedResource(HOME, name, {
    sources: [
      { as: 'login', kind: 'Secret', name: `${name}-login` },
      { as: 'db', kind: 'ConfigMap', name: `${name}-address` },
    ],
    output: {
      kind: 'Secret',
      name,
      data: [{ key: 'blob', template: `\${login.password|urlencode}@\${db.host}/${ending}` }],
    },
    namespaceSelector: { matchLabels: FLEET },
    deletionPolicy: 'delete',
  });
  const observer = await rig.observeSecrets(name);
  const untilEverywhere = async (trigger: () => Promise<unknown>): Promise<number> => {
    const seen = observer.sees(
      fleet.length,
      ({ metadata }) => metadata.annotations?.[`${P}revision`] === `${revision}`,
    );
    const time = await timed(() => Promise.all([trigger(), seen]));
    const copy = await kube.get(secret(last, name));
    if (copy?.data?.blob !== btoa(password + rest)) throw new Error(`the copy in ${last} lacks its sources' data`);
    return time;
  };

  await kube.createAll(nextLogin(), configMap(HOME, `${name}-address`, { host }));
  await untilEverywhere(() => kube.create(resource));
  return {
    update(): Promise<number> {
      const login = nextLogin();
      return untilEverywhere(() => kube.replace(login));
    },
    async withdraw(): Promise<void> {
      observer.close();
      await kube.delete(resource);
      await eventually(async () => {
        if (await kube.get(resource)) throw new Error('the CR is still there');
      }, 600_000);
    },
  };
}

export async function composition(rig: Rig, main: FanOut): Promise<Result[]> {
  const same = await deliverComposed(rig, 'composed', 'app');
  const each = await deliverComposed(rig, 'composed-for-each', '${namespace.name}');
  const [plain, composed, forEach] = await rig.interleave('composition', [
    () => main.update(),
    () => same.update(),
    () => each.update(),
  ]);
  await Promise.all([same.withdraw(), each.withdraw()]);
  return [
    ratio('Update of 1,000 copies from a template, against plain ones', composed, plain, 1.1),
    ratio("The same with the namespace's name in each", forEach, plain, 1.1),
  ];
}
