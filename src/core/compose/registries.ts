// Merges the logins of registry Secrets. A registry's name is part of a Secret's value, so no message has one.
import { describe } from '../../shared/api/address.ts';
import { compareText } from '../../shared/api/names.ts';
import { isRecord } from '../../shared/api/schema.ts';
import type { Steps } from '../../shared/api/steps.ts';
import { CannotCompose, type OutputSize } from './problem.ts';
import { collision, type ReadObject, valueIn } from './read.ts';

/** The format from before Docker 1.7, which is only the map of logins. */
const OLD_KEY = '.dockercfg';
const KEYS = ['.dockerconfigjson', OLD_KEY, 'config.json'];

interface Login {
  username?: string;
  password?: string;
  auth?: string;
  identitytoken?: string;
  registrytoken?: string;
}

function textIn(entry: Record<string, unknown>, field: keyof Login): string | undefined {
  const value = entry[field];
  return typeof value === 'string' && value !== '' ? value : undefined;
}

/** `docker login` writes only `auth`, and kubectl all three. With a credential helper, it writes an empty entry. */
function loginOf(entry: unknown): Login | undefined {
  if (!isRecord(entry)) return undefined;
  const [auth, username, password] = [textIn(entry, 'auth'), textIn(entry, 'username'), textIn(entry, 'password')];
  // The kubelet, too, takes `auth` over the other two.
  const pair = auth
    ? Buffer.from(auth, 'base64')
    : (username ?? password) && Buffer.from(`${username ?? ''}:${password ?? ''}`);
  const text = pair ? pair.toString() : '';
  const colon = text.indexOf(':');
  const basic = pair &&
    colon >= 0 && { username: text.slice(0, colon), password: text.slice(colon + 1), auth: pair.toString('base64') };
  const tokens = { identitytoken: textIn(entry, 'identitytoken'), registrytoken: textIn(entry, 'registrytoken') };
  return basic || tokens.identitytoken || tokens.registrytoken ? { ...basic, ...tokens } : undefined;
}

function loginsIn(object: ReadObject): [address: string, login: Login][] {
  const key = KEYS.find((each) => object.document.content.entries.has(each));
  const refuse = (why: string): CannotCompose =>
    new CannotCompose('InvalidContent', `${describe(object.place)} ${why}`);
  if (!key) throw refuse(`has no key ${KEYS[0]}, so it is not a registry Secret; leave it out of dockerConfig.from`);
  let file: unknown;
  try {
    file = JSON.parse(new TextDecoder().decode(valueIn(object, key)));
  } catch {
    throw refuse(`has a ${key} that is not JSON; make it again with kubectl create secret docker-registry`);
  }
  const map = key === OLD_KEY || !isRecord(file) ? file : file.auths;
  const logins = Object.entries(isRecord(map) ? map : {}).flatMap(([address, entry]): [string, Login][] => {
    const login = loginOf(entry);
    return login ? [[address, login]] : [];
  });
  if (logins.length === 0)
    throw refuse(
      `has no login in ${key}; with a credential helper, docker login keeps it elsewhere, so use kubectl create secret docker-registry`,
    );
  return logins;
}

/** The spellings that the kubelet takes for one registry give the same text. */
function registryOf(address: string): string {
  const [host = '', ...path] = address
    .replace(/^https?:\/\//i, '')
    .split('/')
    .filter(Boolean);
  const canonical = host.toLowerCase().replace(/^(index|registry-1)\.docker\.io$/, 'docker.io');
  return [canonical, ...(path[0] === 'v1' || path[0] === 'v2' ? path.slice(1) : path)].join('/');
}

/** Each spelling of a registry is kept, since clients differ in which they look for. */
export function* mergeLogins(key: string, objects: readonly ReadObject[], size: OutputSize): Steps<Buffer> {
  const byRegistry = new Map<string, { object: ReadObject; text: string }>();
  const byAddress = new Map<string, Login>();
  let bytes = 0;
  for (const object of objects) {
    for (const [address, login] of loginsIn(object)) {
      const [registry, text] = [registryOf(address), JSON.stringify(login)];
      const first = byRegistry.get(registry) ?? { object, text };
      if (first.text !== text) throw collision(first.object, object, 'logins for one registry');
      bytes += byAddress.has(address) ? 0 : address.length + text.length;
      size.expectRoomFor(bytes);
      byRegistry.set(registry, first);
      byAddress.set(address, login);
      yield;
    }
  }
  if (objects.length === 0)
    throw new CannotCompose(
      'InvalidContent',
      `none of the sources of ${key} exists, so there is no login; create one of them`,
    );
  const auths = Object.fromEntries([...byAddress].sort(([a], [b]) => compareText(a, b)));
  return Buffer.from(JSON.stringify(key === OLD_KEY ? auths : { auths }));
}
