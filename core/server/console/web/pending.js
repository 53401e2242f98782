// The live list. Cards are only ever added at its end and keep their place when
// they end, so that it holds still under a finger. One that does move settles first.
import { Card } from './card.js';
import { button, fill, h, input, reporting, soon } from './dom.js';
import { get, on } from './gateway.js';

const pageSize = 25;
// An ended card stays for lingerMs, and until the person has been still for stillMs.
const lingerMs = 8000;
const stillMs = 3000;

/** Makes the view, which lasts as long as the page. It calls onCount when the number of open cards may have changed. */
export function pendingView(onCount) {
  const cards = new Map();
  const list = h('div.cards');
  const empty = h('div.empty', { hidden: true });
  const problem = h('p.problem', { role: 'alert' });
  const more = button('.more', 'Show more', () => {
    room = Math.max(room, openCards().length) + pageSize;
    load();
  });
  const search = input({ type: 'search', placeholder: 'Search pending requests', 'aria-label': 'Search pending requests', maxlength: 256, oninput: soon(250, restart) });
  const key = (name, does) => [h('kbd', name), ` ${does}  `];
  const element = h('section', search, list, empty, problem, more,
    h('p.keys', key('j', 'next'), key('k', 'previous'), key('a', 'allow once'), key('w', 'allow always'), key('d', 'deny'), key('r', 'deny with a reason'), key('/', 'search')));
  more.hidden = true;

  let room = pageSize; // how many open cards to show
  let overflow = false; // some pending requests have no card
  let loading; // the updates that have come since the load in progress began
  let touched = 0;
  const openCards = () => [...cards.values()].filter((card) => card.open);
  const loadSoon = soon(1000, () => (loading ? loadSoon() : load()));

  const layout = new ResizeObserver(() => cards.forEach((card) => card.measure()));
  layout.observe(document.body);
  layout.observe(element);

  function add(record) {
    const card = new Card(record);
    cards.set(record.id, card);
    list.append(card.element);
    layout.observe(card.element);
  }

  function remove(card) {
    cards.delete(card.record.id);
    layout.unobserve(card.element);
    card.element.remove();
    // A shorter page can scroll by itself, which no card's own position shows.
    cards.forEach((other) => other.settle());
  }

  function render() {
    more.hidden = !overflow;
    empty.hidden = cards.size > 0;
    fill(empty, search.value ? h('h2', 'No pending request matches') : [h('h2', 'Nothing is waiting'), 'Requests appear here as they are made.']);
    onCount(overflow || search.value ? undefined : openCards().length);
  }

  function restart() {
    cards.forEach(remove);
    room = pageSize;
    load();
  }

  /** Fills the room with the newest requests that have no card, and returns the ids that it saw. */
  async function load() {
    const updates = (loading = new Map());
    const seen = new Set();
    await reporting(problem, async () => {
      let cursor;
      let skipped = false;
      do {
        const page = await get('v1/approvals', { status: 'pending', q: search.value, limit: room, cursor });
        if (loading !== updates) return;
        for (const listed of page.items) {
          const record = updates.get(listed.id) ?? listed;
          seen.add(record.id);
          if (cards.has(record.id)) cards.get(record.id).update(record);
          else if (record.status !== 'pending') continue;
          else if (openCards().length < room) add(record);
          else skipped = true;
        }
        cursor = page.nextCursor;
      } while (cursor && openCards().length < room);
      overflow = skipped || Boolean(cursor) || (!search.value && [...updates.values()].some((r) => r.status === 'pending' && !cards.has(r.id)));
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

  const renderSoon = soon(100, render);
  on('update', ({ type, approval }) => {
    if (!approval) return;
    loading?.set(approval.id, approval);
    if (cards.has(approval.id)) cards.get(approval.id).update(approval);
    else if (type === 'approval.requested' && approval.status === 'pending') {
      if (search.value) loadSoon();
      // Ended cards count too, so that a flood of quick requests cannot grow the page without bound.
      else if (openCards().length < room && cards.size < 2 * room) add(approval);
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
      if (time - card.endedAt > lingerMs && time - touched > stillMs) remove(card);
    }
    if (overflow && openCards().length < room && cards.size < 2 * room) loadSoon();
    if (cards.size < before) render();
  }, 1000);

  // A key acts on the card that has the focus, and only the person moves the focus.
  addEventListener('keydown', (event) => {
    if (!element.isConnected || event.ctrlKey || event.metaKey || event.altKey) return;
    const all = [...cards.values()];
    const at = all.findIndex((card) => card.element.contains(document.activeElement));
    if (event.key === 'Escape') return all[at]?.element.focus();
    if (event.target.matches('input, select, textarea')) return;
    if (event.key === 'j' || event.key === 'k') {
      const ahead = event.key === 'j' ? all.slice(at + 1) : all.slice(0, Math.max(at, 0)).reverse();
      ahead.find((card) => card.open)?.element.focus();
    } else if (all[at]?.keys[event.key] && !event.repeat) {
      event.preventDefault();
      all[at].keys[event.key]();
    }
  });

  return () => {
    cards.forEach((card) => card.settle());
    return element;
  };
}
