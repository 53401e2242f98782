// Commands, diffs and output, shown whole at any length.
import { counted, fill, h, plain } from './dom.js';

// Up to 4,000 characters that end with a line if they can, and else with a word.
const piece = /[^]{1,4000}$|[^]{1,3999}\n|[^]{1,3999} |[^]{1,4000}/gu;

const draw = (runs) => runs.map(([text, tag]) => (tag ? h(tag, text) : text));

/**
 * Cuts long text into pieces that the browser lays out only near the screen. Until then a piece is
 * bare text, which a search of the page finds: an element for each escape would take minutes in all.
 */
function pieces(text, runs) {
  const texts = text.match(piece);
  if (texts.length === 1) return draw(runs);
  let run = 0;
  let used = 0;
  let marked = false; // the piece where the mark starts is drawn at once, to scroll to
  return texts.map((part) => {
    const own = [];
    for (let left = part.length; left > 0; ) {
      const taken = runs[run][0].slice(used, used + left);
      own.push([taken, runs[run][1]]);
      left -= taken.length;
      if ((used += taken.length) === runs[run][0].length) [run, used] = [run + 1, 0];
    }
    if (own.some(([, tag]) => tag === 'mark') && !marked) {
      marked = true;
      return h('span.piece', draw(own));
    }
    const element = h('span.piece', plain(part));
    element.addEventListener('contentvisibilityautostatechange', function dress(event) {
      if (event.skipped) return;
      element.removeEventListener(event.type, dress);
      fill(element, draw(own));
    });
    return element;
  });
}

/** Scrolls a box to its marked part once the box is on the page. The pieces above change height as they are laid out, so it looks again. */
function scrollToMark(box) {
  let frames = 10;
  function align() {
    box.scrollTop += box.querySelector('mark').getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 3;
    if (--frames) requestAnimationFrame(align);
  }
  new ResizeObserver((_, observer) => {
    if (!box.clientHeight) return;
    observer.disconnect();
    requestAnimationFrame(align);
  }).observe(box);
}

/** Shows text, which runs of [text, tag] may divide. A box that may scroll says how much it holds, so that the end is not missed. */
export function code(text, runs = [[text]]) {
  const lines = text.split('\n').length;
  if (lines <= 12 && text.length <= 500) return h('pre', draw(runs));
  const box = h('pre.long', { tabindex: 0 }, pieces(text, runs));
  if (runs.some(([, tag]) => tag === 'mark')) scrollToMark(box);
  return [
    box,
    h('p.length', `Long: ${counted(lines, 'line')}, ${counted(text.length, 'character')}. Scroll through all of it.`),
  ];
}

/** Shows a command with the span marked. The span counts UTF-8 bytes. */
export function command(text, span) {
  if (!span) return code(text);
  const bytes = new TextEncoder().encode(text);
  if (span.start < 0 || span.start >= span.end || span.end > bytes.length) return code(text);
  const whole = (at) => ((bytes[at] & 0xc0) === 0x80 ? whole(at - 1) : at);
  const part = (from, to) => new TextDecoder('utf-8', { ignoreBOM: true }).decode(bytes.subarray(whole(from), whole(to)));
  return code(text, [[part(0, span.start)], [part(span.start, span.end), 'mark'], [part(span.end, bytes.length)]]);
}

/** Shows a request's detail, in colour if it is a diff. */
export function detail(text) {
  if (!/^(@@|--- |\+\+\+ )/m.test(text)) return code(text);
  const tags = { '+': 'ins', '-': 'del', '@': 'b' };
  return code(text, text.split(/(?<=\n)/).map((line) => [line, tags[line[0]]]));
}
