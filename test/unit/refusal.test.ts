import { expect } from 'chai';
import { ApiError } from '../../src/shared/kube/api-error.ts';
import { withoutData } from '../../src/shared/kube/refusal.ts';

const repeated = (code: number, message: string, fields: string[] = [], kind = 'Secret') =>
  withoutData(ApiError.from(code, { message, details: { causes: fields.map((field) => ({ field })) } }), kind).message;

describe('the refusal of a Secret', () => {
  for (const message of [
    'secrets is forbidden: User "system:serviceaccount:a:b" cannot create resource "secrets" in API group "" in the namespace "shop"',
    'secrets "db" is forbidden: exceeded quota: few, requested: secrets=1, used: secrets=2, limited: secrets=2',
    'secrets "db" is forbidden: unable to create new content in namespace shop because it is being terminated',
    'namespaces "shop" not found',
    'admission webhook "copies.propagator.platform.dev" denied the request: you may not set a hold',
  ])
    it(`is repeated as it is: ${message.slice(0, 60)}`, () => expect(repeated(403, message)).to.equal(message));

  const ROWS: [code: number, message: string, fields: string[], kept: string][] = [
    [
      422,
      'Secret "db" is invalid: data[.dockerconfigjson]: cannot unmarshal number hunter2',
      ['data[.dockerconfigjson]'],
      'invalid, at data[.dockerconfigjson];',
    ],
    [
      403,
      'admission webhook "x.example" denied the request: hunter2',
      ['data[hunter2]', 'hunter2', 'type'],
      '"x.example" denied the request, at type;',
    ],
    [
      403,
      'admission webhook "x.example" denied the request: secrets is forbidden: User "hunter2" cannot ',
      [],
      '"x.example" denied the request;',
    ],
    [
      422,
      `secrets "db" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: hunter2`,
      [],
      "'p' with binding 'b' denied request;",
    ],
    [
      500,
      'Internal error occurred: failed calling webhook "x.example": bad reply hunter2',
      [],
      'failed calling webhook "x.example";',
    ],
    [400, 'a proxy says hunter2', [], 'refused with 400;'],
  ];
  for (const [code, message, fields, kept] of ROWS)
    it(`keeps only "${kept}"`, () =>
      expect(repeated(code, message, fields))
        .to.include(kept)
        .and.not.include('hunter2'));

  it("is unlike a ConfigMap's, which loses only checksums", () =>
    expect(repeated(403, `no: ${'a'.repeat(64)}`, [], 'ConfigMap')).to.equal('no: [redacted]'));
});
