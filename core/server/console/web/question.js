// An agent's questions, plans and ends of turn, and the ways to reply. No reply lets anything run.
import { code } from './code.js';
import { button, field, fill, form, h, input, reporting } from './dom.js';
import { call, get, on } from './gateway.js';
import { settle } from './intent.js';
import { source, who } from './record.js';

const kinds = { question: ['Question', 'Answer in words'], plan: ['Plan', 'Send it back with words'], turn: ['Finished', 'Reply, to continue the session'] };

const causes = {
  timeout: 'nobody answered in time',
  withdrawn: 'the agent stopped waiting',
  'answered-at-terminal': 'it was answered at the terminal',
  'moved-on': 'the session has moved on',
  'session-closed': 'the session has ended',
  'not-collected': 'the agent did not collect the reply',
  'back-at-desk': 'its person is back at the desk',
  dismissed: 'it was dismissed',
  stopped: 'the session was stopped',
};

function outcome(q) {
  if (q.status !== 'answered') return `Closed: ${causes[q.cause] ?? q.cause}`;
  return `Answered by ${who(q.reply.by)}: ${q.reply.text || q.reply.choices.map((i) => q.options[i].label).join(', ')}`;
}

/** Makes a card with a show method, which takes a newer state of the question. */
function questionCard(q) {
  const [title, prompt] = kinds[q.kind ?? 'question'];
  const problem = h('p.problem', { role: 'alert' });
  const ending = h('p.note', { role: 'status' });
  const reply = async (body) => element.show((await call('POST', `v1/questions/${encodeURIComponent(q.id)}/reply`, body)).question);
  const label = (option) => h('span', option.label, option.description && h('span.hint', ` ${option.description}`));
  const options = q.options ?? [];
  const choices = () => (q.multiple
    ? form('.options', (ticked) => reply({ choices: Object.keys(ticked).map(Number) }),
      options.map((option, i) => h('label.choice', input({ type: 'checkbox', name: i }), label(option))), h('button.primary', 'Send these'))
    : h('div.options', options.map((option, i) => button('', label(option), () => reporting(problem, () => reply({ choices: [i] }), { scroll: true })))));
  const element = h('article.card.question', { 'data-question': q.id },
    h('div.heading', h('h2', source(q), q.context?.title && ` · ${q.context.title}`), h(`span.pill.${q.failed ? 'denied' : 'info'}`, q.failed ? 'Failed' : title)),
    q.header && h('h3', q.header),
    q.text && h('p.description', q.text),
    q.detail && code(q.detail),
    q.deskOnly ? h('p.hint', 'This can be answered only at the agent’s own terminal.') : [
      options.length && choices(),
      !q.choicesOnly && form('.panel', ({ text }) => reply({ text }), field(prompt, h('input', { name: 'text', required: true, autocomplete: 'off' })), h('button', 'Send')),
    ],
    problem, ending);
  element.show = (newer) => {
    if (newer.status === 'open') return;
    element.dataset.closed = '';
    for (const control of element.querySelectorAll('button')) control.disabled = true;
    fill(ending, outcome(newer));
  };
  return element;
}

/** Lists the open questions that a query selects and wanted accepts. One that ends stays, with its outcome, until the list's sweep. */
export function questionList(query, wanted, signal, onChange = () => {}) {
  const list = h('div.cards');
  const cardOf = (id) => list.querySelector(`[data-question="${CSS.escape(id)}"]`);
  function take(q) {
    if (cardOf(q.id)) {
      cardOf(q.id).show(q);
      settle(list); // its outcome moves the cards below it
    } else if (q.status === 'open' && wanted(q)) list.append(questionCard(q));
    onChange();
  }
  async function load() {
    try {
      const shown = [...list.querySelectorAll('[data-question]:not([data-closed])')];
      (await get('v1/questions', { ...query, status: 'open' })).items.reverse().forEach(take);
      for (const card of shown) take(await get(`v1/questions/${encodeURIComponent(card.dataset.question)}`));
    } catch {
      // The header says when the gateway is away, and this runs again when it is back.
    }
  }
  on('update', ({ question }) => question && take(question), signal);
  on('open', load, signal);
  load();

  list.sweep = () => list.querySelectorAll('[data-closed]:not(:focus-within)').forEach((card) => card.remove());
  list.countOpen = () => list.querySelectorAll('[data-question]:not([data-closed])').length;
  return list;
}
