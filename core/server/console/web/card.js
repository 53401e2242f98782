// One pending request, and the ways to answer it.
import { button, duration, field, fill, form, h, input, pause, prose, reveal, select } from './dom.js';
import { approvalPath, call, now, Refusal } from './gateway.js';
import { expectText, settle, tooSoon } from './intent.js';
import { lifetime, outcome, progress, shortID, source, statusText, subject, tone } from './record.js';

export const lifetimes = [['', 'Until revoked'], ['15m', '15 minutes'], ['1h', '1 hour'], ['8h', '8 hours'], ['24h', '1 day'], ['168h', '7 days']];

export class Card {
  #busy = false;
  #refusedFor; // the code of the refusal that the note shows
  #top;
  #clock = h('span.pill.clock');
  #votes = h('p.votes');
  #note = h('p.note', { role: 'status' });
  #panel = h('div');
  #actions = h('div.actions');
  #controls = h('fieldset', h('div.covered', this.#actions, this.#note), this.#panel);

  constructor(record) {
    this.record = record;
    const offered = (decision) => record.allowedDecisions.includes(decision);
    /** What each key does. A decision that is not offered has no key and no button. */
    this.keys = {
      a: offered('allow-once') && (() => this.#answer({ decision: 'allow-once' })),
      w: offered('allow-always') && (() => this.#toggle('always', () => this.#grantForm())),
      d: offered('deny') && (() => this.#deny()),
      r: offered('deny') && (() => this.#toggle('reason', () => this.#reasonForm())),
    };
    const suggested = offered('allow-always') && record.suggestedGrant;
    const covered = suggested && record.offers.find((offer) => offer.scope === (suggested.scope ?? offer.scope));
    fill(this.#actions,
      this.keys.a && button('.allow', 'Allow once', this.keys.a),
      this.keys.d && button('.deny', 'Deny', this.keys.d),
      covered && button('.wide', h('span', 'Allow ', prose(covered.summary), lifetime(suggested)), () => this.#answer({ decision: 'allow-always', grant: suggested })),
      this.keys.w && button('.quiet', 'Allow always…', this.keys.w),
      this.keys.r && button('.quiet.reason', 'Deny with reason…', this.keys.r));
    this.element = h('article.card', { tabindex: -1, 'data-id': record.id, 'aria-label': `Request ${shortID(record.id)}` },
      h('div.heading', h('h2', source(record)), this.#clock),
      subject(record), this.#votes, this.#controls);
    this.update(record);
    this.settle();
  }

  get open() {
    return this.record.status === 'pending';
  }

  /** Reports whether the person is in one of the card's fields, which must then stay where it is. */
  get typedIn() {
    return this.#panel.contains(document.activeElement) && document.activeElement.matches('input');
  }

  /** Takes a newer state of the request. Answers and events can overtake each other, so an older one is ignored. */
  update(record) {
    const older = this.open ? record.status === 'pending' && (record.votes?.length ?? 0) < (this.record.votes?.length ?? 0) : !record.result;
    if (older) return;
    this.record = record;
    fill(this.#votes, progress(record));
    this.tick();
    if (this.open) return;
    this.endedAt = performance.now();
    this.#lock(true);
    // The outcome covers the buttons and takes no room of its own, so nothing below moves.
    this.element.dataset.status = tone(record);
    fill(this.#note, h('span', prose(outcome(record))));
  }

  /** Clears a refusal that was due to a freeze. */
  thaw() {
    if (this.open && this.#refusedFor === 'FROZEN') fill(this.#note);
  }

  /** Closes the open panel, if there is one, and takes the focus. */
  dismiss() {
    this.#panel.dataset.name = '';
    if (this.open) fill(this.#panel);
    this.element.focus();
  }

  /** Does what a key stands for. */
  press(key) {
    if (key === 'r' || key === 'w') expectText();
    else if (this.open && tooSoon(this.element)) return;
    if (this.keys[key]) this.keys[key]();
  }

  tick() {
    const left = Date.parse(this.record.expiresAt) - now();
    fill(this.#clock, this.open ? `${duration(Math.max(left, 0))} left` : statusText(this.record).toLowerCase());
    this.#clock.classList.toggle('warning', this.open && left < 120_000);
  }

  /** Ignores answers for a moment. */
  settle() {
    settle(this.element);
  }

  /** Settles if the buttons are not where they were. */
  measure() {
    const top = this.#actions.getBoundingClientRect().top + scrollY;
    if (!(Math.abs(top - this.#top) < 2)) this.settle();
    this.#top = top;
  }

  /** Reads the record again, for as long as it takes. */
  async reread() {
    for (;;) {
      try {
        return this.update(await call('GET', approvalPath(this.record.id)));
      } catch (error) {
        if (error instanceof Refusal) return this.update({ ...this.record, status: 'unknown', reason: error.message });
        await pause(1000);
      }
    }
  }

  // A field is never disabled: it would drop the focus, and the rest of a sentence would land elsewhere.
  #lock(locked) {
    this.#busy = locked;
    for (const control of this.#controls.querySelectorAll('button')) {
      if (locked && control === document.activeElement) this.element.focus({ preventScroll: true });
      control.disabled = locked;
    }
  }

  #deny() {
    return this.#answer({ decision: 'deny', reason: this.#panel.querySelector('[name=reason]')?.value });
  }

  async #answer(answer) {
    if (this.#busy) return;
    this.#lock(true);
    this.#refusedFor = undefined;
    fill(this.#note);
    let note;
    try {
      const { applied, approval } = await call('POST', `${approvalPath(this.record.id)}/decision`, { ...answer, kind: this.record.kind });
      this.update(approval);
      if (this.open) note = applied ? 'Your approval is counted.' : 'Your approval was already counted.';
      else if (!applied) fill(this.#note, `Already decided. ${outcome(approval)}`);
    } catch (error) {
      note = error.message;
      this.#refusedFor = error.code;
      if (!(error instanceof Refusal) && this.open) {
        fill(this.#note, 'No acknowledgement came. Checking what happened…');
        await this.reread();
        note = 'No acknowledgement came, and the request is still pending. You can answer again.';
      }
    }
    if (!this.open) return;
    fill(this.#note, prose(note));
    this.#lock(false);
    reveal(this.#note);
  }

  #toggle(name, make) {
    if (this.#busy) return;
    if (this.#panel.dataset.name === name) return this.dismiss();
    this.#panel.dataset.name = name;
    fill(this.#panel, make());
    this.#panel.querySelector('input, button').focus({ preventScroll: true });
    reveal(this.#panel);
  }

  #reasonForm() {
    return form('.panel', () => this.#deny(),
      field('Reason, which the requester is told', h('input', { name: 'reason', maxlength: 1000, autocomplete: 'off' })),
      h('button.deny', 'Deny with this reason'));
  }

  #grantForm() {
    const { offers, sessionKey } = this.record;
    const submit = ({ scope, life, session }) =>
      this.#answer({ decision: 'allow-always', grant: offers && { scope, for: life || undefined, session: Boolean(session) } });
    return form('.panel', submit,
      offers ? [
        h('div', { role: 'radiogroup', 'aria-label': 'What it covers' }, offers.map((offer, i) =>
          h('label.choice', input({ type: 'radio', name: 'scope', value: offer.scope, checked: i === 0 }), h('span', prose(offer.summary))))),
        field('Lifetime', select({ name: 'life' }, lifetimes)),
        sessionKey && h('label.choice', input({ type: 'checkbox', name: 'session' }), h('span', 'Only in this session')),
      ] : h('p.hint', 'The gateway stores no grant for this request. The requester is told “always”, and may remember it.'),
      h('button.allow', 'Allow always'));
  }
}
