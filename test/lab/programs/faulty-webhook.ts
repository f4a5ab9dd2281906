/**
 * A webhook on the loopback that misbehaves as its path says. It prints its address and certificate, then the path and the
 * object's name of each call, and ends when its input does.
 */
import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import forge from 'node-forge';
import type { Json } from '../settings.ts';

const HOST = '127.0.0.1';

const reply = (body: string) => (response: ServerResponse) =>
  response.setHeader('Content-Type', 'application/json').end(body);

const review = (response: object) =>
  reply(JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response }));

const FAULTS: Record<string, (response: ServerResponse, request: Json) => unknown> = {
  '/down': (response) => response.destroy(),
  '/slow': () => {},
  '/not-json': reply('<html>'),
  '/wrong-review': review({ uid: 'another', allowed: false }),
  '/edits': (response, { uid, object }) => {
    const value = { ...object.metadata.annotations, 'example.com/modified': uid };
    const patch = Buffer.from(JSON.stringify([{ op: 'add', path: '/metadata/annotations', value }]));
    review({ uid, allowed: true, patchType: 'JSONPatch', patch: patch.toString('base64') })(response);
  },
};

function selfSigned(): { key: string; cert: string } {
  const { publicKey, privateKey: key } = generateKeyPairSync('rsa', {
    modulusLength: 2048,
    publicKeyEncoding: { type: 'spki', format: 'pem' },
    privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
  });
  const cert = forge.pki.createCertificate();
  const name = [{ name: 'commonName', value: 'faulty' }];
  cert.publicKey = forge.pki.publicKeyFromPem(publicKey);
  cert.serialNumber = '01';
  cert.validity.notAfter = new Date(Date.now() + 3_600_000);
  cert.setSubject(name);
  cert.setIssuer(name);
  cert.setExtensions([{ name: 'subjectAltName', altNames: [{ type: 7, ip: HOST }] }]);
  cert.sign(forge.pki.privateKeyFromPem(key), forge.md.sha256.create());
  return { key, cert: forge.pki.certificateToPem(cert) };
}

const pair = selfSigned();
const server = createServer(pair, (request, response) => {
  const [path = ''] = (request.url ?? '').split('?');
  text(request)
    .then((body) => {
      const { request: asked } = JSON.parse(body);
      console.log(`${path} ${asked.name}`);
      FAULTS[path]?.(response, asked);
    })
    .catch(() => response.destroy());
});
await once(server.listen(0, HOST), 'listening');
const url = `https://${HOST}:${(server.address() as AddressInfo).port}`;
console.log(JSON.stringify({ url, caBundle: btoa(pair.cert) }));
process.stdin.resume().on('end', () => process.exit());
