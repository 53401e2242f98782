import { command } from './code.js';
import { facts, field, fill, form, h, input, prose } from './dom.js';
import { call } from './gateway.js';

const verdicts = { allow: ['allowed', 'Would run'], ask: ['warning', 'Would ask a person'], deny: ['denied', 'Would be refused'] };

export function checkView() {
  const result = h('div', { role: 'status' });
  const onkeydown = (event) => {
    if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    text.form.requestSubmit();
  };
  const text = h('textarea', { rows: 3, required: true, autocapitalize: 'off', spellcheck: 'false', placeholder: 'git diff | tee out', onkeydown });

  async function submit({ cwd, agentId }) {
    const tried = text.value;
    fill(result);
    const v = await call('POST', 'check', { command: tried, cwd: cwd.trim(), agentId: agentId.trim() });
    const [style, words] = verdicts[v.verdict];
    fill(result, h('div.card',
      h('p', h(`span.pill.${style}`, words)),
      command(tried, v.span),
      v.warnings?.map((warning) => h('p.caution', prose(warning))),
      facts([['Why', prose(v.reason)], ['Grants', v.grants?.join(', ')], ['Always', v.verdict === 'ask' && v.offers && prose(v.offers[0].summary)]])));
  }

  return h('section',
    h('h2', 'Try a command against policy'),
    h('p.hint', prose('Nothing runs. Programs and files are looked up on the gateway’s own host, so on another machine the verdict may differ: use `bot check` there.')),
    form('.card.grid', submit,
      field('Command', text),
      field('Folder', input({ name: 'cwd', placeholder: '/' })),
      field('Agent', input({ name: 'agentId', placeholder: 'main' })),
      h('button.primary', 'Check')),
    result);
}
