import { counted, facts, field, fill, form, h, moment, prose } from './dom.js';
import { call, on, session, signOut } from './gateway.js';
import { who } from './record.js';

const styles = { connected: 'allowed', refused: 'denied', connecting: 'warning', reconnecting: 'warning', standby: 'info' };

export const frozenText = (freeze) =>
  `Frozen by ${who(freeze.by)} since ${moment(freeze.at)}. Nothing can be allowed.${freeze.reason ? ` Reason: ${freeze.reason}` : ''}`;

const account = (a) => h('div.row',
  h('strong', a.accountId && a.accountId !== 'default' ? `${a.channel} / ${a.accountId}` : a.channel),
  h(`span.pill.${styles[a.state]}`, a.state),
  h('span.hint', `since ${moment(a.since)}`, a.error && `: ${a.error}`));

/** Makes the view. Calling refresh leads to a "status" event. */
export function statusView(signal, refresh) {
  const channels = h('div.card.rows');
  const gateway = h('div.card');
  const freezer = h('div');
  let frozen;

  const set = (method) => async (fields) => {
    await call(method, 'v1/freeze', fields);
    await refresh();
  };

  on('status', (status) => {
    fill(channels, status.accounts?.length ? status.accounts.map(account) : h('p.empty', prose('No chat is connected. `bot init` connects one.')));
    fill(gateway, facts([
      ['Version', status.version], ['Started', moment(status.startedAt)],
      ['Pending', status.pending.toLocaleString()], ['Unsent', counted(status.owed, 'chat message')],
    ]));
    if (frozen === Boolean(status.freeze)) return; // a reason may be half typed
    frozen = Boolean(status.freeze);
    fill(freezer, frozen
      ? form('.card', set('DELETE'), session.scope === 'admin' ? h('button.primary', 'Lift the freeze') : h('p.hint', 'An admin or an owner can lift the freeze.'))
      : form('.card', set('PUT'),
        h('p.hint', 'A freeze stops everything from being allowed, by people and by policy, until it is lifted.'),
        field('Reason', h('input', { name: 'reason', maxlength: 200, autocomplete: 'off' })), h('button.deny', 'Freeze')));
  }, signal);
  refresh();
  const timer = setInterval(refresh, 5000);
  signal.addEventListener('abort', () => clearInterval(timer));

  return h('section', h('h2', 'Channels'), channels, h('h2', 'Gateway'), gateway, h('h2', 'Freeze'), freezer, h('h2', 'This browser'),
    form('.card', signOut, facts([['Token', session.name], ['Scope', session.scope], ['Person', session.person], ['Device', session.deviceId]]), h('button', 'Sign out')));
}
