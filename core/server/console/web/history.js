import { barStarts, chart } from './chart.js';
import { button, fill, h, input, moment, reporting, select, soon } from './dom.js';
import { get, now } from './gateway.js';
import { aftermath, outcome, source, statuses, subject, summary } from './record.js';

function row(r) {
  const body = h('div.body');
  return h('details', { 'data-request': r.id, ontoggle: () => fill(body, subject(r), aftermath(r)) },
    h('summary',
      h('span.line', summary(r).slice(0, 300)),
      h(`span.pill.${r.status}`, statuses[r.status]),
      h('span.hint', `${source(r)} · ${outcome(r)}`),
      h('time.hint', moment(r.createdAt))),
    body);
}

export function historyView() {
  const charts = h('div.card.charts');
  const rows = h('div.card.rows');
  const problem = h('p.problem', { role: 'alert' });
  const more = button('.more', 'Show earlier', () => load(next));
  const period = select({ 'aria-label': 'Period', onchange: draw }, [['', 'Any time'], [1, 'Last 24 hours'], [7, 'Last 7 days'], [30, 'Last 30 days'], [90, 'Last 90 days']]);
  const filters = h('form.filters', { onsubmit: (event) => event.preventDefault(), oninput: soon(200, () => load()) },
    input({ type: 'search', name: 'q', placeholder: 'Search commands, folders, people', 'aria-label': 'Search', maxlength: 256 }),
    select({ name: 'status', 'aria-label': 'Outcome' }, [['ended', 'Any outcome'], ...Object.entries(statuses)]),
    select({ name: 'kind', 'aria-label': 'Kind' }, [['', 'Any kind'], ['exec', 'Commands'], ['plugin', 'Other actions']]),
    input({ name: 'agentId', placeholder: 'Any agent', 'aria-label': 'Agent' }),
    period);
  let next;
  let latest = 0;

  function load(cursor) {
    const turn = ++latest;
    more.hidden = true;
    return reporting(problem, async () => {
      const query = Object.fromEntries(new FormData(filters));
      const since = period.value && barStarts(Number(period.value), now())[0].toISOString();
      const page = await get('v1/approvals', { ...query, agentId: query.agentId.trim(), since, cursor, limit: 50 });
      if (turn !== latest) return;
      // A row that still matches stays as it is, open or not.
      const kept = new Map([...rows.children].map((element) => [element.dataset.request, element]));
      if (!cursor) fill(rows, !page.items.length && h('p.empty', 'No past request matches.'));
      rows.append(...page.items.map((r) => kept.get(r.id) ?? row(r)));
      more.hidden = !(next = page.nextCursor);
    });
  }

  function draw() {
    const chosen = period.value;
    const days = Number(chosen) || 30;
    const starts = barStarts(days, now());
    return reporting(problem, async () => {
      const { items } = await get('activity', { since: starts[0].toISOString() });
      if (chosen === period.value) fill(charts, h('h2', `All requests in the last ${days === 1 ? '24 hours' : `${days} days`}`), chart(items, starts, days === 1));
    });
  }

  load();
  draw();
  return h('section', charts, filters, problem, rows, more);
}
