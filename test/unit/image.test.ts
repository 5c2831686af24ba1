import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { V8_FLAGS } from '../../src/cli/local/product.ts';

describe('the image', () => {
  it('starts Node.js with the flags that the tests and the benchmark run with', () => {
    const entrypoint = /^ENTRYPOINT (.*)$/m.exec(readFileSync('Dockerfile', 'utf8'))![1];
    expect(JSON.parse(entrypoint).slice(1, -1)).to.deep.equal(V8_FLAGS);
  });
});
