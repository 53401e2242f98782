import { lifetimes } from './card.js';
import { button, counted, field, fill, filterForm, form, h, input, moment, reporting, searchBox, select, soon } from './dom.js';
import { call, get, now, on, session } from './gateway.js';
import { shortID, who } from './record.js';
import { settings } from './settings.js';

const shown = 200;
const unitMs = { m: 60_000, h: 3600_000 };

const covers = (g) => g.summary || [g.pattern, ...(g.args ?? [])].join(' ');

const limits = (g) => [
  g.agentId === '*' ? 'every agent' : `agent ${g.agentId}`,
  g.owner && `for ${g.owner}`,
  g.scope !== 'pattern' && g.scope,
  g.leave && 'for leaving the sandbox',
  g.argPattern && `arguments match ${g.argPattern}`,
  g.dir && `in ${g.dir}`,
  g.sessionKey && `session ${g.sessionKey}`,
  g.expiresAt && `until ${moment(g.expiresAt)}`,
  g.digest && `content ${g.digest.slice(0, 8)}`,
  g.createdAt && `made ${moment(g.createdAt)}`,
  g.createdBy && `by ${who(g.createdBy)}`,
  g.approvalId && `for request ${shortID(g.approvalId)}`,
  `id ${g.id}`,
].filter(Boolean).join(' · ');

export function rulesView(signal) {
  const admin = session.scope === 'admin';
  const problem = h('p.problem', { role: 'alert' });
  const entries = h('div.card.rows');
  const granted = h('div.card.rows');
  const search = searchBox('Search grants and stored entries');
  let grants = [];

  const load = () => reporting(problem, async () => {
    grants = (await get('v1/grants')).items.reverse();
    render();
  });

  function row(grant) {
    const entry = grant.scope === 'pattern';
    const verb = entry ? 'Remove' : 'Revoke';
    const remove = () => confirm(`${verb} ${element.firstChild.textContent}?`) && reporting(problem, async () => {
      await call('DELETE', `v1/grants/${encodeURIComponent(grant.id)}`);
      await load();
    }, { scroll: true });
    const element = h('div.row', h('span.path', covers(grant)), (admin || !entry) && button('.quiet', verb, remove), h('span.hint', limits(grant)));
    return element;
  }

  function render() {
    const text = search.value.trim().toLowerCase();
    const matching = grants.filter((grant) => !text || `${covers(grant)} ${limits(grant)}`.toLowerCase().includes(text));
    const show = (place, some, none) => fill(place,
      some.length ? some.slice(0, shown).map(row) : h('p.empty', text ? 'None matches.' : none),
      some.length > shown && h('p.empty', `Search to find the other ${counted(some.length - shown, 'rule')}.`));
    show(entries, matching.filter((grant) => grant.scope === 'pattern'), 'No stored entries.');
    show(granted, matching.filter((grant) => grant.scope !== 'pattern'), 'Nothing has been allowed always.');
  }

  async function add({ pattern, argPattern, agentId, life }, element) {
    const expiresAt = life ? new Date(now() + parseInt(life, 10) * unitMs[life.at(-1)]).toISOString() : undefined;
    await call('POST', 'v1/grants', { scope: 'pattern', pattern: pattern.trim(), argPattern, agentId: agentId.trim(), expiresAt });
    element.reset();
    await load();
  }

  const loadSoon = soon(300, load);
  on('update', ({ type }) => type.startsWith('grant.') && loadSoon(), signal);
  on('open', loadSoon, signal);
  load();
  return h('section', settings(signal), filterForm('#rules', render, search), problem,
    h('h2', 'Grants'), granted,
    h('h2', 'Stored allowlist'), entries,
    admin && form('.card.grid', add,
      field('Program: a name or a path glob', input({ name: 'pattern', required: true, placeholder: '/usr/bin/git' })),
      field('Arguments: a regular expression', input({ name: 'argPattern', placeholder: 'any' })),
      field('Agent', input({ name: 'agentId', placeholder: 'every agent' })),
      field('Lifetime', select({ name: 'life' }, lifetimes)),
      h('button.primary', 'Add to the allowlist')));
}
