package policy

import "slices"

// prefixMap finds the values whose keys are prefixes of a string. A search costs one lookup for each
// distinct length of key, however many keys there are.
type prefixMap[V any] struct {
	values  map[string]*V
	lengths []int // ascending
	counts  map[int]int
}

// at returns the value for key, adding a zero one if need be.
func (m *prefixMap[V]) at(key string) *V {
	if m.values == nil {
		m.values, m.counts = map[string]*V{}, map[int]int{}
	}
	if m.values[key] == nil {
		m.values[key] = new(V)
		m.counts[len(key)]++
		if m.counts[len(key)] == 1 {
			i, _ := slices.BinarySearch(m.lengths, len(key))
			m.lengths = slices.Insert(m.lengths, i, len(key))
		}
	}
	return m.values[key]
}

// drop removes a key that is present.
func (m *prefixMap[V]) drop(key string) {
	delete(m.values, key)
	m.counts[len(key)]--
	if m.counts[len(key)] == 0 {
		delete(m.counts, len(key))
		m.lengths = slices.DeleteFunc(m.lengths, func(n int) bool { return n == len(key) })
	}
}

// any reports whether match accepts the value of some prefix of s.
func (m *prefixMap[V]) any(s string, match func(*V) bool) bool {
	for _, n := range m.lengths {
		if n > len(s) {
			break
		}
		if value := m.values[s[:n]]; value != nil && match(value) {
			return true
		}
	}
	return false
}
