// Volume and time to answer, by local hour or day.
import { counted, duration, h, svg } from './dom.js';

const height = 100;
const counts = ['allowed', 'denied', 'lapsed'];
const sum = (items, name) => items.reduce((total, item) => total + (item[name] ?? 0), 0);
const totals = (items) => Object.fromEntries([...counts, 'answered', 'waitedMs'].map((name) => [name, sum(items, name)]));
const volume = (t) => t.allowed + t.denied + t.lapsed;
const wait = (t) => t.waitedMs / t.answered;

/** Returns when each bar starts: at since, and then at each hour or local midnight up to now. */
export function barStarts(since, now, hourly) {
  const hour = 3600_000;
  const after = (t) => (hourly ? new Date((Math.floor(t / hour) + 1) * hour) : new Date(t.getFullYear(), t.getMonth(), t.getDate() + 1));
  const starts = [];
  for (let start = since; start <= now; start = after(start)) starts.push(start);
  return starts;
}

export function chart(hours, starts, hourly) {
  const grouped = starts.map(() => []);
  for (const hour of hours) grouped[Math.max(0, starts.findLastIndex((start) => start <= hour.start * 1000))].push(hour);
  const bars = grouped.map(totals);
  const all = totals(bars);
  const label = (i) => starts[i].toLocaleString([], hourly ? { hour: 'numeric', minute: '2-digit' } : { month: 'short', day: 'numeric' });

  const plot = (title, figure, peakText, parts, describe) => {
    const peak = Math.max(...bars.map((bar) => parts(bar).reduce((total, [, value]) => total + value, 0)));
    const drawn = bars.map((bar, i) => {
      let y = height;
      return svg('g', svg('title', `${label(i)}: ${describe(bar)}`), parts(bar).filter(([, value]) => value).map(([name, value]) => {
        const size = (value / peak) * height;
        return svg(`rect.${name}`, { x: i + 0.12, width: 0.76, y: (y -= size), height: size });
      }));
    });
    return h('figure',
      h('figcaption', h('span.hint', title), h('strong', figure), h('span.hint', peak ? `peak ${peakText(peak)}` : 'none yet')),
      svg('svg', { viewBox: `0 0 ${bars.length} ${height}`, preserveAspectRatio: 'none', role: 'img', 'aria-label': `${title}: ${figure}` }, drawn),
      h('div.axis', h('span', label(0)), h('span', label(bars.length - 1))));
  };
  return [
    plot('Requests', volume(all).toLocaleString(), (n) => n.toLocaleString(),
      (bar) => counts.map((name) => [name, bar[name]]), (bar) => `${counted(volume(bar), 'request')}, ${bar.allowed} allowed, ${bar.denied} denied`),
    plot('Mean time to answer', all.answered ? duration(wait(all)) : '–', duration,
      (bar) => [['wait', wait(bar) || 0]], (bar) => (bar.answered ? duration(wait(bar)) : 'no answers')),
    h('p.legend', counts.map((name) => h(`span.${name}`, `${all[name].toLocaleString()} ${name === 'lapsed' ? 'expired or cancelled' : name}`))),
  ];
}
