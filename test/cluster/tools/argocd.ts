// Runs a health check as Argo CD does: Lua 5.1, the object in the global `obj`, and no libraries but base and table.
import { outputOf } from '../../../src/cli/local/execute.ts';
import { programFromConda } from '../../support/programs.ts';

function toLua(value: unknown): string {
  if (typeof value === 'string') return `"${[...Buffer.from(value)].map((byte) => `\\${byte}`).join('')}"`;
  if (Array.isArray(value)) return `{${value.map(toLua).join()}}`;
  if (value === null) return 'nil';
  if (typeof value !== 'object') return JSON.stringify(value);
  const fields = Object.entries(value).map(([key, field]) => `[${toLua(key)}]=${toLua(field)}`);
  return `{${fields.join()}}`;
}

export async function runHealthCheck(script: string, object: object) {
  const input = `
    local check = assert(loadstring(${toLua(script)}))
    local globals = { obj = ${toLua(object)}, table = table }
    for name in ("assert error ipairs next pairs pcall select tonumber tostring type unpack"):gmatch("%S+") do
      globals[name] = _G[name]
    end
    -- Methods of strings would reach the string library all the same.
    debug.setmetatable("", nil)
    local health = setfenv(check, globals)()
    io.write(health.status, "\\n", health.message)`;
  const output = await outputOf(await programFromConda('lua', 'lua=5.1'), ['-'], { input });
  const [status, ...lines] = output.split('\n');
  return { status, message: lines.join('\n') };
}
