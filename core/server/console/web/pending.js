// The live list, with what expires first at the top. A card keeps its place when it ends, so that
// the list holds still under a finger. One that does move takes no press for a moment.
import { Card } from './card.js';
import { button, fill, filterForm, h, reporting, searchBox, soon } from './dom.js';
import { get, on } from './gateway.js';
import { expectText, settle, shortcut } from './intent.js';
import { questionList } from './question.js';

const pageSize = 25;
// An ended card stays for lingerMs, and until the person has been still for stillMs.
const lingerMs = 8000;
const stillMs = 3000;

/** Makes the view, which lasts as long as the page. It calls onCount when the number of open cards may have changed. */
export function pendingView(onCount) {
  const cards = new Map();
  const list = h('div.cards');
  // The end of a turn holds nothing up, and is shown with its session.
  const questions = questionList({}, (q) => q.kind !== 'turn', undefined, () => render());
  const empty = h('div.empty', { hidden: true });
  const problem = h('p.problem', { role: 'alert' });
  const more = button('.more', 'Show more', () => {
    room = Math.max(room, openCards().length) + pageSize;
    load();
  });
  const search = searchBox('Search pending requests');
  const key = (name, does) => [h('kbd', name), ` ${does}  `];
  const element = h('section', filterForm('#pending', restart, search), list, problem, more, questions, empty,
    h('p.keys', key('j', 'next'), key('k', 'previous'), key('a', 'allow once'), key('w', 'allow always'), key('d', 'deny'), key('r', 'deny with a reason'), key('/', 'search'), key('Esc', 'stop typing')));
  more.hidden = true;

  let room = pageSize; // how many open cards to show
  let overflow = false; // some pending requests have no card
  let loading; // the updates that have come since the load in progress began
  let touched = 0;
  const inOrder = () => [...list.children].map((child) => cards.get(child.dataset.id));
  const expiresAfter = (record) => (card) => Date.parse(card.record.expiresAt) > Date.parse(record.expiresAt);
  const openCards = () => [...cards.values()].filter((card) => card.open);
  const loadSoon = soon(1000, () => (loading ? loadSoon() : load()));

  const layout = new ResizeObserver(() => cards.forEach((card) => card.measure()));
  // The questions are below the cards, and move when those come or go.
  new ResizeObserver(() => settle(questions)).observe(list);
  layout.observe(document.body);
  layout.observe(element);

  /** Reports whether a request belongs in the list: there is room for it, or it is more urgent than one that is there. */
  const fits = (record) => openCards().length < room || openCards().some(expiresAfter(record));

  function add(record) {
    const card = new Card(record);
    list.insertBefore(card.element, inOrder().find(expiresAfter(record))?.element ?? null);
    cards.set(record.id, card);
    layout.observe(card.element);
    if (openCards().length <= room) return;
    // The least urgent card makes way, unless the person is using it.
    const last = inOrder().findLast((each) => each.open);
    if (!last.element.matches(':focus-within')) remove(last);
    overflow = true;
  }

  function remove(card) {
    cards.delete(card.record.id);
    layout.unobserve(card.element);
    card.element.remove();
  }

  function render() {
    more.hidden = !overflow;
    empty.hidden = cards.size > 0 || questions.children.length > 0;
    fill(empty, search.value ? h('h2', 'No pending request matches') : [h('h2', 'Nothing is waiting'), 'Requests appear here as they are made.']);
    onCount(overflow || search.value ? undefined : openCards().length, questions.countOpen());
  }

  function restart() {
    cards.forEach(remove);
    room = pageSize;
    load();
  }

  /** Fills the room with the most urgent requests that have no card, and returns the ids that it saw. */
  async function load() {
    const updates = (loading = new Map());
    const seen = new Set();
    await reporting(problem, async () => {
      let cursor;
      let skipped = false;
      do {
        const page = await get('v1/approvals', { status: 'pending', order: 'expiry', q: search.value.trim(), limit: room, cursor });
        if (loading !== updates) return;
        for (const listed of page.items) {
          const record = updates.get(listed.id) ?? listed;
          seen.add(record.id);
          if (cards.has(record.id)) cards.get(record.id).update(record);
          else if (record.status !== 'pending') continue;
          else if (fits(record)) add(record);
          else skipped = true;
        }
        cursor = page.nextCursor;
      } while (cursor && openCards().length < room);
      overflow = skipped || Boolean(cursor) || [...seen].some((id) => !cards.has(id) && !updates.has(id)) || (!search.value && [...updates.values()].some((r) => r.status === 'pending' && !cards.has(r.id)));
      render();
    });
    if (loading === updates) loading = undefined;
    if (problem.textContent) loadSoon();
    return seen;
  }

  // Anything may have happened while the stream was down.
  on('open', async () => {
    const shown = openCards();
    const seen = await load();
    await Promise.all(shown.filter((card) => !seen.has(card.record.id)).map((card) => card.reread()));
    render();
  });

  on('status', ({ freeze }) => freeze || cards.forEach((card) => card.thaw()));

  const renderSoon = soon(100, render);
  on('update', ({ type, approval }) => {
    if (!approval) return;
    loading?.set(approval.id, approval);
    const card = cards.get(approval.id);
    // New terms can take away votes and buttons, so the card is made again.
    if (card?.open && type === 'approval.revised' && !card.typedIn) {
      remove(card);
      add(approval);
    } else if (card) card.update(approval);
    else if (type === 'approval.requested' && approval.status === 'pending') {
      if (search.value) loadSoon();
      // Ended cards count too, so that a flood of quick requests cannot grow the page without bound.
      else if (cards.size < 2 * room && (overflow ? openCards().some(expiresAfter(approval)) : fits(approval))) add(approval);
      else overflow = true;
    }
    empty.hidden ||= cards.size > 0;
    renderSoon();
  });

  for (const type of ['pointerdown', 'pointermove', 'keydown', 'scroll']) addEventListener(type, () => (touched = performance.now()), { passive: true });
  setInterval(() => {
    const time = performance.now();
    const before = cards.size;
    for (const card of cards.values()) {
      card.tick();
      if (time - card.endedAt > lingerMs && time - touched > stillMs && !card.typedIn) remove(card);
    }
    if (overflow && openCards().length < room && cards.size < 2 * room) loadSoon();
    if (cards.size === before) return;
    // A shorter page can scroll by itself, which no card's own position shows.
    cards.forEach((card) => card.settle());
    render();
  }, 1000);

  // A key acts on the card that has the focus, and only the person moves the focus.
  const focused = () => inOrder().find((card) => card.element.contains(document.activeElement));
  const focusNext = (all) => all.slice(all.indexOf(focused()) + 1).find((card) => card.open)?.element.focus();
  shortcut('j', () => focusNext(inOrder()));
  shortcut('k', () => focused() && focusNext(inOrder().reverse()));
  for (const name of 'adwr') shortcut(name, () => (focused() ? focused().press(name) : expectText()));
  addEventListener('keydown', (event) => event.key === 'Escape' && (focused() ? focused().dismiss() : search.blur()));

  return () => {
    questions.sweep();
    settle(element);
    return element;
  };
}
