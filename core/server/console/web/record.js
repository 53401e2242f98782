// How a request reads, whether it is pending or past.
import { code, command, detail } from './code.js';
import { counted, facts, h, moment, prose } from './dom.js';

export const shortID = (id) => id.replace(/^plugin:/, '').replace(/^([0-9a-f]{8})(-[0-9a-f]+){4}$/, '$1');

export const summary = (r) => (r.kind === 'exec' ? r.command : r.title);

/** Names an actor. The id is always there, since anyone can take any name. */
export function who(actor) {
  const id = [actor.channel, actor.user].filter(Boolean).join(':');
  const name = actor.person || actor.name;
  return name && name !== actor.user ? `${name} (${id})` : id;
}

export const lifetime = (terms) => (terms?.for ? ` for ${terms.for}` : '') + (terms?.session ? ' in this session' : '');

const causes = {
  policy: 'by policy',
  timeout: 'with no answer',
  undeliverable: 'because the prompt could not be delivered',
  'no-route': 'because there was nobody to ask',
  withdrawn: 'by the requester',
  'answered-at-terminal': 'because it was answered at the terminal',
  repeated: 'because the same request was just denied',
  frozen: 'because approvals are frozen',
};

export const statuses = { allowed: 'Allowed', denied: 'Denied', expired: 'Expired', cancelled: 'Cancelled' };

/** Names how a request stands. One that was allowed and then not launched must not look like a success. */
export const statusText = (r) => (r.result?.error ? 'Did not run' : statuses[r.status] ?? r.status);

export const tone = (r) => (r.result?.error ? 'warning' : r.status);

/** Says how a request ended, and by whom. */
export function outcome(r) {
  let text = statuses[r.status] ?? 'The outcome cannot be read';
  if (r.status === 'allowed' && r.cause === 'user') text += r.decision === 'allow-always' ? lifetime(r.granted) || ' always' : ' once';
  const people = r.status === 'allowed' && r.votes?.length > 1 ? r.votes.map((vote) => vote.by) : [r.resolvedBy].filter(Boolean);
  if (causes[r.cause]) text += ` ${causes[r.cause]}`;
  else if (people.length) text += ` by ${people.map(who).join(', ')}`;
  if (r.reason && r.reason !== r.cause) text += `: ${r.reason}`;
  if (r.result) text += r.result.error ? `, but it did not run: ${r.result.error}` : ` · exit ${r.result.exitCode}`;
  return text;
}

export const source = (r) => [r.agentId, r.host, (r.project || r.cwd || '').split('/').pop()].filter(Boolean).join(' · ');

const longDescription = 4000;

/** Shows all that a person needs to judge a request. */
export function subject(r) {
  const env = Object.entries(r.env ?? {}).map(([name, value]) => `${name}=${value}`).join('\n');
  return [
    r.stakes?.map((stake) => h(`p.caution.stake${r.irreversible ? '.denied' : ''}`, prose(stake))),
    r.irreversible && h('p.hint', 'This cannot be undone.'),
    r.title && h('h3', r.severity && h(`span.pill.${r.severity}`, r.severity), r.title),
    r.description && (r.description.length > longDescription ? code(r.description) : h('p.description', r.description)),
    r.command && command(r.command, r.span),
    r.detail && detail(r.detail),
    r.context?.mayLeaveSandbox && h('p.caution', 'Allowing this also lets it out of the agent’s own sandbox.'),
    r.warnings?.map((warning) => h('p.caution', prose(warning))),
    facts([
      ['Why', r.why && prose(r.why)],
      ['It says', r.context?.intent && `“${r.context.intent}”`],
      ['Task', r.context?.task && h('span.description', r.context.task)],
      ['Branch', r.context?.branch],
      ['Folder', r.cwd && h('span.path', r.cwd)],
      ['Env', env && code(env)],
      ['Tool', [r.pluginId, r.tool].filter(Boolean).join(' · ')],
      ['Session', [r.context?.title || r.sessionKey, r.context?.subagent].filter(Boolean).join(' · ')],
      ['Asker', r.owner || r.requestedBy],
      ['Id', h('span.path', shortID(r.id))],
      ['Rule', r.terms && r.terms.rule + (r.terms.barRequester ? '; the requester cannot allow it' : '')],
    ]),
  ];
}

/** Counts the votes of a request that needs several, and says whose are missing. */
export function progress(r) {
  const votes = r.votes ?? [];
  const { quorum = 1, demands = [] } = r.terms ?? {};
  if (quorum < 2 && demands.length < 2) return [];
  const voted = (person) => votes.some((vote) => vote.by.person === person);
  const awaited = demands.flatMap((demand) => {
    const named = [...new Set([demand.people ?? [], demand.backups ?? []].flat())];
    const missing = demand.quorum - named.filter(voted).length;
    return missing > 0 ? `${missing} of ${named.filter((person) => !voted(person)).join(', ')}` : [];
  });
  const needed = Math.max(quorum, votes.length + (r.status === 'allowed' ? 0 : 1));
  return [
    h('progress', { max: needed, value: votes.length, 'aria-hidden': 'true' }),
    `${votes.length} of ${counted(needed, 'approval')}`,
    votes.length && `: ${votes.map((vote) => who(vote.by)).join(', ')}`,
    r.status === 'pending' && awaited.length && `; waiting for ${awaited.join(' and ')}`,
  ];
}

/** Shows what became of a request. */
export function aftermath(r) {
  const offer = r.granted && r.offers?.find((each) => each.scope === r.granted.scope);
  return facts([
    ['Asked', moment(r.createdAt)],
    ['Ended', prose(`${moment(r.resolvedAt)}. ${outcome(r)}`)],
    ['Problem', r.problem],
    ['Covers', offer && prose(offer.summary)],
    ['Output', r.result?.output && code(r.result.output)],
    ['Sent to', r.deliveries?.length && r.deliveries.map((d) => h('div', `${d.channel} ${d.to ?? ''}: ${d.state}`, d.error && ` (${d.error})`))],
  ]);
}

/** Shows a call that policy settled alone. */
export const unaskedRow = (call) => h('div.row',
  h('span.path', call.command),
  h(`span.pill.${call.allowed ? 'allowed' : 'denied'}`, call.allowed ? 'Allowed' : 'Refused'),
  h('span.hint', prose(call.rule ?? '')),
  h('span.hint', [call.agentId, call.cwd, moment(call.at)].filter(Boolean).join(' · ')));
