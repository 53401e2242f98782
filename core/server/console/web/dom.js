// Every string reaches the page through this file, as a text node in which nothing is hidden.
import { settle } from './intent.js';

// The characters that show as nothing, change direction, or look like a space that a shell does not split on.
const unseen = /(?:(?![ -~\n]|(?<=\p{So})(?<!\u2800)\uFE0F)[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]){1,1000}/gu;

const named = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

function numbered(char) {
  const code = char.codePointAt(0).toString(16).toUpperCase();
  return char < '\x80' ? `\\x${code.padStart(2, '0')}` : `\\u{${code.padStart(4, '0')}}`;
}

const escaped = (chars) => named[chars] ?? Array.from(chars, (char) => named[char] ?? numbered(char)).join('');

/** Makes one text node of many lines, with escapes that are not outlined. */
export const plain = (text) => document.createTextNode(text.replace(unseen, escaped));

// Anywhere else a line break would pass for a space, so it is escaped too.
const multiline = 'pre, mark, ins, del, b, .piece, .description';
const unseenOrBreak = new RegExp(`\\n|${unseen.source}`, 'gu');

function appendText(parent, text) {
  let copied = 0;
  for (const match of text.matchAll(parent.matches(multiline) ? unseen : unseenOrBreak)) {
    const escape = document.createElement('span');
    escape.className = 'escape';
    escape.textContent = escaped(match[0]);
    parent.append(text.slice(copied, match.index), escape);
    copied = match.index + match[0].length;
  }
  parent.append(text.slice(copied));
}

/** Replaces an element's children with nodes and strings. Arrays are flattened, and falsy values left out. */
export function fill(parent, ...children) {
  parent.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) parent.append(child);
    else if (child) appendText(parent, String(child));
  }
  return parent;
}

function build(create, selector, children) {
  const [tag, ...classes] = selector.split('.');
  const element = create(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith('on')) element.addEventListener(name.slice(2), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? '' : value);
  }
  if (tag === 'button') settle(element);
  return fill(element, children);
}

/** Makes an element from "tag.class", optional attributes and listeners, and children. */
export const h = (selector, ...children) => build((tag) => document.createElement(tag), selector, children);

export const svg = (selector, ...children) =>
  build((tag) => document.createElementNS('http://www.w3.org/2000/svg', tag), selector, children);

/** Sets the parts of a sentence that are in backticks as code. A part that has backticks of its own keeps the whole sentence as it is. */
export function prose(text) {
  const parts = text.split(/(?<=^|[\s(])`([^`]+)`(?=$|[\s).,:;!?])/);
  return parts.some((part) => part.includes('`')) ? text : parts.map((part, i) => (i % 2 ? h('code', part) : part));
}

export const counted = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? '' : 's'}`;

export function duration(ms) {
  const s = Math.round(ms / 1000);
  if (s < 60) return `${s} s`;
  if (s < 3600) return `${Math.floor(s / 60)} min`;
  return s < 48 * 3600 ? `${Math.round(s / 360) / 10} h` : `${Math.round(s / 86400)} days`;
}

const momentFormat = new Intl.DateTimeFormat([], { year: 'numeric', month: 'short', day: 'numeric', hour: 'numeric', minute: '2-digit' });
export const moment = (time) => momentFormat.format(new Date(time));

export const field = (label, control) => h('label.field', h('span', label), control);

export const input = (attributes) => h('input', { autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', ...attributes });

export const select = (attributes, options) => h('select', attributes, options.map(([value, label]) => h('option', { value }, label)));

export const button = (selector, label, onclick) => h(`button${selector}`, { type: 'button', onclick }, label);

/** Lists [name, value] pairs, leaving out those with no value. */
export const facts = (pairs) => h('dl', pairs.filter(([, value]) => value).map(([name, value]) => [h('dt', name), h('dd', value)]));

/** Brings an element on screen, with as little scrolling as it takes. */
export const reveal = (element) => element.scrollIntoView({ block: 'nearest' });

/** Runs task, and shows in a place how it failed. Only what the person has just asked for should scroll there. */
export async function reporting(place, task, { scroll = false } = {}) {
  try {
    await task();
    fill(place);
  } catch (error) {
    fill(place, prose(error.message));
    if (scroll) reveal(place);
  }
}

/** Makes a form that passes its fields to submit, once at a time, and shows how that failed. */
export function form(selector, submit, ...children) {
  const problem = h('p.problem', { role: 'alert' });
  let busy = false;
  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    busy = true;
    element.querySelectorAll('button').forEach(settle);
    await reporting(problem, () => submit(Object.fromEntries(new FormData(element)), element), { scroll: true });
    busy = false;
  }
  const element = h(`form${selector}`, { onsubmit }, children, problem);
  return element;
}

/** Makes a form of filters whose values are kept in a view's address, so that they outlast a reload and Back. */
export function filterForm(view, onchange, ...children) {
  const changed = soon(200, onchange);
  function oninput() {
    const chosen = [...new FormData(element)].filter(([, value]) => value);
    history.replaceState(null, '', `${view}?${new URLSearchParams(chosen)}`);
    changed();
  }
  const element = h('form', { oninput, onsubmit: (event) => event.preventDefault() }, children);
  const kept = new URLSearchParams(location.hash.startsWith(`${view}?`) ? location.hash.slice(view.length) : '');
  for (const control of element.elements) control.value = kept.get(control.name) ?? control.value;
  return element;
}

export const searchBox = (label) => input({ type: 'search', name: 'q', placeholder: label, 'aria-label': label, maxlength: 256 });

/** Returns a function that runs task soon, once for any number of calls meanwhile. */
export function soon(ms, task) {
  let timer;
  return () => {
    timer ??= setTimeout(() => {
      timer = undefined;
      task();
    }, ms);
  };
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
