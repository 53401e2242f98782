package exchange

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
)

// Digest hashes lists of strings so that no two different lists read alike. Stored grants and
// waiting requests hold its sums, so the encoding must not change.
type Digest []byte

// Add appends one list.
func (d *Digest) Add(list ...string) {
	*d = binary.AppendUvarint(*d, uint64(len(list)))
	for _, s := range list {
		*d = append(binary.AppendUvarint(*d, uint64(len(s))), s...)
	}
}

// Sum is the hash of the lists so far, in hex.
func (d *Digest) Sum() string {
	sum := sha256.Sum256(*d)
	return hex.EncodeToString(sum[:])
}
