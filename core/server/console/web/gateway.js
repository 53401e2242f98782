// The calls to the gateway, the session, and the stream of changes.
import { pause } from './dom.js';

const keyName = `key ${location.pathname}`;
const callTimeout = 15_000;
// The gateway writes to an idle stream every 15 seconds.
const silence = 40_000;

/** Emits "open" and "lost" for the stream, "update" for each change, and "signedout". */
export const events = new EventTarget();
const emit = (type, detail) => events.dispatchEvent(new CustomEvent(type, { detail }));
export const on = (type, listener, signal) => events.addEventListener(type, (event) => listener(event.detail), { signal });

/** The gateway said no. After any other error, a call may or may not have taken effect. */
export class Refusal extends Error {
  constructor(failure) {
    super(failure.message);
    this.code = failure.code;
  }
}

async function send(method, path, body, signal) {
  const headers = { 'Content-Type': 'application/json', 'X-Console-Key': localStorage.getItem(keyName) ?? '' };
  const response = await fetch(`console/${path}`, { method, headers, body: JSON.stringify(body), signal, cache: 'no-store' }).catch(() => {
    throw new Error('The gateway did not answer. Check the connection and try again.');
  });
  if (response.ok) return response;
  const failure = (await response.json().catch(() => ({}))).error;
  if (!failure?.code || response.status >= 500) throw new Error(failure?.message ?? `The gateway did not answer (${response.status}).`);
  if (response.status === 401 && !(method === 'POST' && path === 'session')) emit('signedout');
  throw new Refusal(failure);
}

export const call = async (method, path, body) => (await send(method, path, body, AbortSignal.timeout(callTimeout))).json();

export const get = (path, query = {}) => call('GET', `${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`);

export const approvalPath = (id) => `v1/approvals/${encodeURIComponent(id)}`;

/** The token behind this browser's session. */
export const session = {};
let skew = 0;

/** The gateway's time. */
export const now = () => Date.now() + skew;

export async function signIn(code) {
  localStorage.setItem(keyName, (await call('POST', 'session', { code })).key);
}

// Another tab's sign-in replaces this tab's session too, and the page must not go on showing the old name.
addEventListener('storage', (event) => event.key === keyName && emit('signedout'));

export const hasKey = () => localStorage.getItem(keyName) !== null;

export async function loadSession() {
  Object.assign(session, await call('GET', 'session'));
  skew = Date.parse(session.now) - Date.now();
}

export async function signOut() {
  await call('DELETE', 'session');
  localStorage.removeItem(keyName);
  emit('signedout');
}

/** Follows the stream for good. While it is open, this console counts as a place to ask. */
export async function follow() {
  let stop;
  let heard = Date.now();
  // A phone that wakes may hold a connection that died while it and the watchdog slept.
  document.addEventListener('visibilitychange', () => Date.now() - heard > silence / 2 && stop.abort());
  for (let failures = 0; ; failures++) {
    stop = new AbortController();
    let watchdog = setTimeout(() => stop.abort(), callTimeout);
    try {
      const reader = (await send('GET', 'v1/events', undefined, stop.signal)).body.pipeThrough(new TextDecoderStream()).getReader();
      failures = 0;
      emit('open');
      for (let rest = '', chunk; !(chunk = await reader.read()).done; ) {
        heard = Date.now();
        clearTimeout(watchdog);
        watchdog = setTimeout(() => stop.abort(), silence);
        const lines = (rest + chunk.value).split('\n');
        rest = lines.pop();
        for (const line of lines) if (line.startsWith('data: ')) emit('update', JSON.parse(line.slice(6)));
      }
    } catch {
      // Whatever broke it, the remedy is to connect again.
    }
    clearTimeout(watchdog);
    emit('lost');
    if (!stop.signal.aborted) await pause(Math.min(250 * 2 ** failures, 5000));
    stop.abort();
  }
}
