// Signs in, and switches between the views.
import { checkView } from './check.js';
import { button, field, fill, form, h, input, pause, prose, soon } from './dom.js';
import { events, follow, get, hasKey, loadSession, on, Refusal, session, signIn, signOut } from './gateway.js';
import { historyView } from './history.js';
import { shortcut } from './intent.js';
import { pendingView } from './pending.js';
import { rulesView } from './rules.js';
import { sessionsView } from './sessions.js';
import { frozenText, statusView } from './status.js';

const $ = (selector) => document.querySelector(selector);
// People paste the link with the line that was printed beside it.
const codeIn = (text) => /(?:^|#code=)([A-Z2-7]{26})/.exec(text.trim())?.[1] ?? '';
const myName = () => session.person || session.name;

function showSignIn(problem) {
  const submit = async ({ link }) => {
    await signIn(codeIn(link));
    location.reload();
  };
  fill($('main'), form('.card.signin', submit,
    h('h1', 'Sign in'),
    h('p', prose('Run `bot console` and open the link that it prints, or paste the link here.')),
    field('One-time link', input({ name: 'link', required: true })),
    h('button.primary', 'Sign in')));
  fill($('.problem'), problem && prose(problem));
}

function showLink(style, text) {
  $('#link').hidden = false;
  fill($('#link'), text).className = `pill ${style}`;
}

function showCount(count) {
  $('#count').hidden = !count;
  fill($('#count'), count.toLocaleString());
  document.title = count ? `(${count.toLocaleString()}) approvalbot` : 'approvalbot';
}

function showLinkRefused(problem) {
  const dismiss = () => ($('#notice').hidden = true);
  fill($('#notice'), h('span', `That link did not sign you in. You are still ${myName()}, and your answers count as theirs. `, prose(`Why: ${problem}.`)),
    button('', 'Sign out', signOut), button('', `Stay as ${myName()}`, dismiss)).hidden = false;
}

function run(linkProblem) {
  fill($('#me'), h('span.hint', 'Signed in as '), myName());
  if (linkProblem) showLinkRefused(linkProblem);
  let known; // the number of pending requests, when the list shows them all
  let questions = 0;
  async function refresh() {
    const status = await get('v1/status').catch(() => {}); // the header already says when the gateway is away
    if (!status) return;
    $('#frozen').hidden = !status.freeze;
    fill($('#frozen'), status.freeze && frozenText(status.freeze));
    showCount((known ?? status.pending) + questions);
    events.dispatchEvent(new CustomEvent('status', { detail: status }));
  }
  const refreshSoon = soon(1000, refresh);
  const views = {
    '#pending': pendingView((...counts) => {
      [known, questions] = counts;
      if (known === undefined) refreshSoon();
      else showCount(known + questions);
    }),
    '#history': historyView,
    '#sessions': sessionsView,
    '#rules': rulesView,
    '#check': session.scope === 'admin' && checkView,
    '#status': (signal) => statusView(signal, refresh),
  };
  const tabs = [...document.querySelectorAll('nav a')].filter((tab) => views[tab.hash]);
  fill($('nav'), tabs).hidden = false;

  let leave;
  function navigate() {
    const [wanted] = location.hash.split('?');
    const name = views[wanted] ? wanted : '#pending';
    leave?.abort();
    leave = new AbortController();
    for (const tab of tabs) tab.ariaCurrent = tab.hash === name ? 'page' : null;
    fill($('main'), views[name](leave.signal));
    scrollTo(0, 0);
  }
  addEventListener('hashchange', navigate);
  shortcut('/', () => $('main [type=search]')?.focus());
  tabs.forEach((tab, i) => shortcut(String(i + 1), () => tab.click()));
  on('open', () => {
    showLink('allowed', 'Live');
    refresh();
  });
  on('lost', () => showLink('warning', 'Reconnecting'));
  on('update', ({ type }) => type.startsWith('gateway.') && refresh());
  on('signedout', () => location.reload());
  navigate();
  follow();
}

async function start() {
  let problem;
  if (location.hash.startsWith('#code=')) {
    const code = codeIn(location.hash);
    history.replaceState(null, '', location.pathname);
    await signIn(code).catch((error) => (problem = error.message));
  }
  while (hasKey()) {
    try {
      await loadSession();
      break;
    } catch (error) {
      if (error instanceof Refusal) return showSignIn(problem ?? error.message);
      showLink('warning', 'Reconnecting');
      await pause(2000);
    }
  }
  return session.scope ? run(problem) : showSignIn(problem);
}

// A link that is opened in a tab that already shows the console changes only the fragment.
addEventListener('hashchange', () => location.hash.startsWith('#code=') && location.reload());
start();
