// Ended requests, and the calls that policy settled alone. The list follows the stream.
import { barStarts, chart } from './chart.js';
import { button, fill, filterForm, h, input, moment, prose, reporting, searchBox, select, soon } from './dom.js';
import { get, now, on } from './gateway.js';
import { aftermath, outcome, source, statuses, statusText, subject, summary, tone, unaskedRow } from './record.js';

const pageSize = 50;
const dayMs = 24 * 3600_000;

/** Makes a row with a show method, which takes a newer state of the request and leaves the row open or shut. */
function requestRow(record) {
  const head = h('summary');
  const body = h('div.body');
  const drawBody = () => element.open && fill(body, subject(record), aftermath(record));
  const element = h('details', { 'data-request': record.id, ontoggle: drawBody }, head, body);
  let drawn;
  element.show = (r) => {
    const state = JSON.stringify(r);
    if (state === drawn) return element;
    [drawn, record] = [state, r];
    fill(head,
      h('span.line', summary(r).slice(0, 300)),
      h(`span.pill.${tone(r)}`, statusText(r)),
      h('span.hint', prose(outcome(r).slice(0, 300))),
      h('span.hint', `${source(r)} · `, h('time', moment(r.createdAt))));
    drawBody();
    return element;
  };
  return element;
}

export function historyView(signal) {
  const charts = h('div.card.charts');
  const rows = h('div.card.rows');
  const problem = h('p.problem', { role: 'alert' });
  const more = button('.more', 'Show earlier', () => load(pages + 1));
  const filters = filterForm('#history', () => refresh(1),
    searchBox('Search commands, folders, people'),
    select({ name: 'status', 'aria-label': 'Outcome' }, [['ended', 'Any outcome'], ...Object.entries(statuses), ['unasked', 'Settled by policy, unasked']]),
    select({ name: 'kind', 'aria-label': 'Kind' }, [['', 'Any kind'], ['exec', 'Commands'], ['plugin', 'Other actions']]),
    input({ name: 'agentId', placeholder: 'Any agent', 'aria-label': 'Agent' }),
    select({ name: 'days', 'aria-label': 'Period' }, [['', 'Any time'], [1, 'Last 24 hours'], [7, 'Last 7 days'], [30, 'Last 30 days'], [90, 'Last 90 days']]));
  filters.classList.add('filters');
  const showsUnasked = () => filters.elements.status.value === 'unasked';
  const rowOf = (id) => rows.querySelector(`[data-request="${CSS.escape(id)}"]`);
  let pages = 1;
  let latest = 0;

  /** Reads the first pages again, so that a request that ends late appears in its place. */
  function load(count) {
    const turn = ++latest;
    const { q, status, kind, agentId, days } = Object.fromEntries(new FormData(filters));
    const unasked = showsUnasked();
    const query = { q: q.trim(), kind, agentId: agentId.trim(), status: !unasked && status, since: days && new Date(now() - days * dayMs).toISOString(), limit: pageSize };
    pages = count;
    return reporting(problem, async () => {
      const items = [];
      for (let i = 0; i < count && (i === 0 || query.cursor); i++) {
        const page = await get(unasked ? 'v1/unasked' : 'v1/approvals', query);
        if (turn !== latest) return;
        items.push(...page.items);
        query.cursor = page.nextCursor;
      }
      more.hidden = !query.cursor;
      if (!items.length) fill(rows, h('p.empty', unasked ? 'No unasked call matches.' : ['No past request matches. ', h('a', { href: `#history?${new URLSearchParams({ q, status: 'unasked' })}` }, 'Search what policy settled unasked')]));
      else if (unasked) fill(rows, items.map(unaskedRow));
      else arrange(items.map((r) => (rowOf(r.id) ?? requestRow(r)).show(r)));
    });
  }

  /** Puts the rows in order without taking out those that stay, which would lose a selection or a box's scroll. */
  function arrange(wanted) {
    const kept = new Set(wanted);
    for (const row of [...rows.children]) if (!kept.has(row)) row.remove();
    wanted.forEach((row, i) => rows.children[i] === row || rows.insertBefore(row, rows.children[i] ?? null));
  }

  async function draw() {
    const chosen = filters.elements.days.value;
    const days = Number(chosen) || 30;
    const since = new Date(now() - days * dayMs);
    const { items } = await get('activity', { since: since.toISOString() }).catch(() => ({})); // the list reports a failure
    if (!items || chosen !== filters.elements.days.value) return;
    fill(charts, h('h2', `All requests in the last ${days === 1 ? '24 hours' : `${days} days`}`), chart(items, barStarts(since, now(), days === 1), days === 1));
  }

  const refresh = (count) => signal.aborted || Promise.all([load(count), draw()]);
  const refreshSoon = soon(1000, () => refresh(pages));
  on('update', ({ approval }) => {
    if (!approval || approval.status === 'pending') return;
    if (rowOf(approval.id)) rowOf(approval.id).show(approval);
    else refreshSoon();
  }, signal);
  on('open', () => refresh(pages), signal);
  // Unasked calls are too many for the stream to carry.
  const timer = setInterval(() => showsUnasked() && load(pages), 5000);
  signal.addEventListener('abort', () => clearInterval(timer));

  more.hidden = true;
  refresh(1);
  return h('section', charts, filters, problem, rows, more);
}
