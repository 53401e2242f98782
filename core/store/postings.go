package store

import (
	"encoding/binary"
	"hash/fnv"
	"iter"
	"math/bits"
	"strings"

	"approvalbot/core/approval"
)

// These fix the index's format. A migration that changes one must empty its tables.
const (
	segmentSpan = 8192
	shardBits   = 8
	gramLength  = 3
)

// term is a run of up to gramLength bytes of a request's text, or the hash of a facet.
type term uint32

func gram(text string) term {
	t := term(1)
	for i := range len(text) {
		t = t<<8 | term(text[i])
	}
	return t
}

func facet[T ~string](name string, value T) term {
	h := fnv.New32a()
	_, _ = h.Write([]byte(name + "=" + string(value))) // never fails
	return term(h.Sum32() | 1<<31)
}

func (t term) shard() int { return int(t * 0x9E3779B1 >> (32 - shardBits)) }

func tooLong() term { return facet("text", "long") }

// searchText is what Filter.Search looks in. Nothing leaves it when a request ends.
func searchText(r *approval.Record) string {
	fields := []string{string(r.ID), r.Command, r.Title, r.Description, r.Detail, r.Tool, r.Cwd, string(r.Agent), string(r.Session), r.Host, r.Comment()}
	if by := r.ResolvedBy; by != nil {
		fields = append(fields, string(by.User), by.Name, string(by.Person))
	}
	return strings.ToLower(strings.Join(fields, "\x00"))
}

// termsOf yields a request's terms, some of them more than once.
// A text longer than maxText is left out, and every search reads it instead.
func termsOf(r *approval.Record, maxText int, yield func(term)) {
	yield(facet("kind", r.Kind))
	yield(facet("agent", r.Agent))
	yield(facet("status", r.Status))
	if r.Status != approval.Pending {
		yield(facet("status", "ended"))
	}
	if len(r.Devices) == 0 {
		yield(facet("device", ""))
	}
	for _, device := range r.Devices {
		yield(facet("device", device))
	}
	text := searchText(r)
	if len(text) > maxText {
		yield(tooLong())
		return
	}
	for start := range len(text) {
		for end := start + 1; end <= min(len(text), start+gramLength) && text[end-1] != 0; end++ {
			yield(gram(text[start:end]))
		}
	}
}

// rowSet is a set of one segment's requests, by Seq modulo segmentSpan.
type rowSet [segmentSpan / 64]uint64

func (s *rowSet) add(seq int64) { s[seq%segmentSpan/64] |= 1 << (seq % 64) }

func (s *rowSet) and(other *rowSet) {
	for i := range s {
		s[i] &= other[i]
	}
}

func (s *rowSet) or(other *rowSet) {
	for i := range s {
		s[i] |= other[i]
	}
}

func (s *rowSet) remove(other *rowSet) {
	for i := range s {
		s[i] &^= other[i]
	}
}

func (s *rowSet) count() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// backward yields the members as Seqs of a segment, newest first.
func (s *rowSet) backward(segment int64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for i := len(s) - 1; i >= 0; i-- {
			for word := s[i]; word != 0; {
				bit := bits.Len64(word) - 1
				if word &^= 1 << bit; !yield(segment*segmentSpan + int64(i*64+bit)) {
					return
				}
			}
		}
	}
}

// posting collects a rowSet in rising order, as the gaps between its members.
type posting struct {
	gaps []byte
	// next is one past the last member.
	next int64
}

func (p *posting) add(seq int64) {
	if at := seq % segmentSpan; at >= p.next {
		p.gaps, p.next = binary.AppendUvarint(p.gaps, uint64(at-p.next)), at+1
	}
}

// bitmapBytes is the length of a set that is stored as a bitmap. Gaps are stored only if they are shorter.
const bitmapBytes = segmentSpan / 8

func (p *posting) encode() []byte {
	if len(p.gaps) < bitmapBytes {
		return append([]byte{}, p.gaps...) // nil would be NULL
	}
	data := make([]byte, 0, bitmapBytes)
	for _, word := range decodeGaps(p.gaps) {
		data = binary.LittleEndian.AppendUint64(data, word)
	}
	return data
}

func decodeSet(data []byte) (s rowSet) {
	if len(data) != bitmapBytes {
		return decodeGaps(data)
	}
	for i := range s {
		s[i] = binary.LittleEndian.Uint64(data[i*8:])
	}
	return s
}

func decodeGaps(data []byte) (s rowSet) {
	for next := int64(0); ; next++ {
		gap, size := binary.Uvarint(data)
		if size <= 0 {
			return s
		}
		next, data = next+int64(gap%segmentSpan), data[size:]
		s.add(next)
	}
}

// appendPosting adds a term, a length and a set to a shard.
func appendPosting(shard []byte, t term, p *posting) []byte {
	set := p.encode()
	shard = binary.LittleEndian.AppendUint32(shard, uint32(t))
	return append(binary.LittleEndian.AppendUint16(shard, uint16(len(set))), set...)
}

// findPosting returns the set that a shard has for t.
func findPosting(shard []byte, t term) rowSet {
	const header = 6
	for len(shard) >= header {
		end := min(len(shard), header+int(binary.LittleEndian.Uint16(shard[4:])))
		if term(binary.LittleEndian.Uint32(shard)) == t {
			return decodeSet(shard[header:end])
		}
		shard = shard[end:]
	}
	return rowSet{}
}
