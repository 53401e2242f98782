// Keeps a press or a key from doing what the person did not mean.

// Nobody can see a control and decide to press it this quickly, so such a press was meant for what was there before.
const settleMs = 700;
const timers = new WeakMap();

/** Makes an element, and the buttons in it, take no press for a moment. */
export function settle(element) {
  clearTimeout(timers.get(element));
  element.classList.add('settling');
  timers.set(element, setTimeout(() => element.classList.remove('settling'), settleMs));
  return element;
}

let toastTimer;

/** Says something briefly, in a place that is always on screen. */
export function toast(text) {
  const element = document.querySelector('#toast');
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.textContent = ''), 4000);
}

/** Reports whether an element has only just appeared or moved, and if so tells the person. */
export function tooSoon(element) {
  if (!element.closest('.settling')) return false;
  toast('Not taken: that had only just appeared or moved. Look at it, and press again.');
  return true;
}

const fields = 'input, select, textarea';

addEventListener('click', (event) => {
  const button = event.target.closest('button');
  // Enter in a field clicks its form's button, and cannot have been meant for anything else.
  const fromField = event.detail === 0 && document.activeElement.matches(fields) && document.activeElement.form === button?.form;
  if (!button || fromField || !tooSoon(button)) return;
  event.preventDefault();
  event.stopPropagation();
}, true);

// Whoever has filled in a form has seen its button.
addEventListener('input', (event) => event.target.form?.querySelectorAll('button').forEach((button) => button.classList.remove('settling')));

// A field can vanish in mid-sentence, or never open because its request has just ended. So the shortcuts
// go off at the first sign of typing, and stay off until the person does something that is not typing.
let typing = false;
const shortcuts = new Map();

/** Takes the keys that follow for text, wherever they land. */
export const expectText = () => (typing = true);

/** Runs act for a key that is pressed outside a field, unless it may be part of a text. */
export const shortcut = (key, act) => shortcuts.set(key, act);

addEventListener('focusin', (event) => event.target.matches(fields) && expectText());
addEventListener('pointerdown', (event) => (typing = Boolean(event.target.closest(`${fields}, .panel, .reason, .note`))));
addEventListener('keydown', (event) => {
  if (event.key === 'Escape' || event.key === 'Tab') typing = false;
  if (event.ctrlKey || event.metaKey || event.altKey || event.key?.length !== 1) return;
  const act = shortcuts.get(event.key);
  if (event.target.matches(fields) || !act) {
    // The space bar scrolls the page.
    if (event.key !== ' ') expectText();
  } else if (typing) {
    toast('Shortcuts are off after typing. Press Esc to use them.');
  } else if (!event.repeat) {
    event.preventDefault();
    act();
  }
});
