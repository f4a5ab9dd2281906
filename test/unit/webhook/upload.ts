import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';

/** Posts the first `length` characters of a review, and the rest on `finish`. */
export function upload(url: string, body: string, length: number, route = '/mutate') {
  const headers = { 'content-type': 'application/json', 'content-length': body.length };
  const call = request(url + route, { method: 'POST', headers });
  const answer = once(call, 'response').then(async ([response]) => {
    const content = await text(response);
    return response.statusCode === 200 ? JSON.parse(content) : { status: response.statusCode };
  });
  // A test that hangs up expects no answer.
  answer.catch(() => {});
  // The server resets an upload that it has answered early, when the test closes it.
  call.on('error', () => {});
  return {
    answer,
    sent: new Promise((resolve) => call.write(body.slice(0, length), resolve)),
    finish: () => call.end(body.slice(length)),
    hangUp: () => call.destroy(),
  };
}
