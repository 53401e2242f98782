// The agents' sessions: what each is doing, what it asks, and what it ran unasked.
import { button, facts, fill, h, moment, reporting, soon } from './dom.js';
import { call, get, on } from './gateway.js';
import { questionList } from './question.js';
import { source, unaskedRow, who } from './record.js';

const tones = { working: 'allowed', waiting: 'warning', failed: 'denied', ended: 'ended' };

/** Makes a row with a show method, which takes a newer state of the session. */
function sessionRow(id, signal) {
  const path = `v1/sessions/${encodeURIComponent(id)}`;
  const head = h('summary');
  const about = h('div');
  const control = h('div');
  const calls = h('div.rows');
  const problem = h('p.problem', { role: 'alert' });
  const body = h('div.body');
  const loadCalls = () => reporting(problem, async () => {
    const { unasked } = await get(path);
    fill(calls, unasked.length ? unasked.map(unaskedRow) : h('p.empty', 'Nothing.'));
  });
  function ontoggle() {
    if (!element.open) return;
    if (!body.firstChild) fill(body, about, questionList({ sessionId: id }, (q) => q.sessionId === id, signal), control, problem, h('h3', 'Ran or refused unasked'), calls);
    loadCalls();
  }
  const element = h('details', { 'data-session': id, ontoggle }, head, body);
  let stopped;
  element.show = (s) => {
    fill(head,
      h('span.line', s.title || s.task || s.sessionKey),
      h(`span.pill.${s.stopped ? 'denied' : tones[s.state]}`, s.stopped ? 'stopped' : s.state),
      h('span.hint', [s.owner, source(s), s.branch, moment(s.updatedAt)].filter(Boolean).join(' · ')));
    fill(about, facts([
      ['Task', s.task && h('span.description', s.task)], ['Project', s.project && h('span.path', s.project)], ['Started', moment(s.startedAt)],
      ['Stopped', s.stopped && `by ${who(s.stopped.by)}, ${moment(s.stopped.at)}`], ['Id', h('span.path', s.id)],
    ]));
    if (stopped !== Boolean(s.stopped)) {
      stopped = Boolean(s.stopped);
      const set = () => reporting(problem, async () => element.show(await call(stopped ? 'DELETE' : 'PUT', `${path}/stop`)), { scroll: true });
      fill(control, stopped ? button('', 'Let it go on', set) : button('.deny', 'Refuse its next calls', set));
    }
    if (element.open) loadCalls();
    return element;
  };
  return element;
}

export function sessionsView(signal) {
  const rows = h('div.card.rows');
  const empty = h('p.empty', { hidden: true }, 'No agent has been heard from yet.');
  const problem = h('p.problem', { role: 'alert' });
  const more = button('.more', 'Show earlier', () => load(next));
  const known = new Map();
  let next;

  // A row keeps its place, so that an open one holds still. A new session goes at the top.
  const load = (cursor) => reporting(problem, async () => {
    const page = await get('v1/sessions', { cursor, limit: 50 });
    if (cursor || !known.size) more.hidden = !(next = page.nextCursor);
    const added = page.items.filter((s) => !known.has(s.id)).map((s) => known.set(s.id, sessionRow(s.id, signal)).get(s.id));
    for (const s of page.items) known.get(s.id).show(s);
    rows[cursor ? 'append' : 'prepend'](...added);
    empty.hidden = known.size > 0;
  });

  const loadSoon = soon(300, () => signal.aborted || load());
  on('update', ({ type }) => /^(session|question)\./.test(type) && loadSoon(), signal);
  on('open', loadSoon, signal);
  const timer = setInterval(loadSoon, 5000);
  signal.addEventListener('abort', () => clearInterval(timer));
  more.hidden = true;
  load();
  return h('section', problem, rows, empty, more);
}
