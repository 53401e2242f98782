// The modes in force and the config's rules, which the console cannot change.
import { code } from './code.js';
import { facts, fill, h, prose, reporting } from './dom.js';
import { get, on, session } from './gateway.js';

const lines = (items, line) => items?.length && code(items.map(line).join('\n'));
const entry = (e) => (e.argPattern ? `${e.pattern}  with arguments ${e.argPattern}` : e.pattern);
const toolRule = (r) => `${r.action || 'deny'}  ${r.tool ?? 'every tool'}${r.path ? `  on ${r.path}` : ''}${r.arguments ? `  if ${JSON.stringify(r.arguments)}` : ''}`;

function agentRow({ agentId, modes, exec, plugin }, i, all) {
  const body = h('div.body');
  const ontoggle = () => fill(body, facts([
    ['Preset', exec.preset ?? 'none'],
    ['Allowlist', lines(exec.allowlist, entry) || 'none in the config'],
    ['Denylist', lines(exec.denylist, entry)],
    ['Safe bins', exec.safeBins ? exec.safeBins.join(' ') || 'none' : 'the default ones'],
    ['Skills', modes.autoAllowSkills && 'the programs that they declare are allowed'],
    ['Tools', lines(plugin.rules, toolRule)],
  ]));
  return h('details', { open: i === 0, ontoggle },
    h('summary.agent',
      h('strong', agentId !== '*' ? `Agent ${agentId}` : all.length > 1 ? 'Every other agent' : 'Every agent'),
      h(`span.pill.${modes.security === 'full' ? 'warning' : 'info'}`, `security ${modes.security}`),
      h('span.hint', `ask ${modes.ask} · askFallback ${modes.askFallback}`)),
    body);
}

function teamRow({ name, match, approvers, quorum, barRequester, escalate }) {
  return h('div.body.team', h('strong', name), facts([
    ['Matches', match.command ? code(match.command) : 'every request'],
    ['Kind', match.kind],
    ['Agents', match.agents?.join(', ')],
    ['Projects', match.dirs?.join(', ')],
    ['Needs', `${quorum || 1} of ${approvers?.join(', ') || 'the approvers'}${barRequester ? ', and not the one who asked' : ''}`],
    ['Backups', escalate.to?.length && `${escalate.to.join(', ')}, after ${escalate.after}`],
  ]));
}

export function settings(signal) {
  if (session.scope !== 'admin') return h('p.hint', prose('The modes and the config’s own rules also apply. An `admin` token shows them here.'));
  const problem = h('p.problem', { role: 'alert' });
  const rows = h('div.card.rows');
  const team = h('div.card.rows');
  const load = () => reporting(problem, async () => {
    const { items, teamRules } = await get('rules');
    fill(rows, items.map(agentRow));
    fill(team, teamRules?.length ? teamRules.map(teamRow) : h('p.empty', 'The config has none.'));
  });
  on('update', ({ type }) => ['policy.changed', 'config.changed'].includes(type) && load(), signal);
  on('open', load, signal);
  load();
  return [h('h2', 'Modes and the config’s rules'), problem, rows, h('h2', 'Team rules'), team];
}
